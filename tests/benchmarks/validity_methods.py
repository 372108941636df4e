"""Methods whose true standing is known, for `bench_validity`."""

import torch

from evenhand import Fixed, Method


class Copy(Method):
    """Cross-entropy with a random stream of its own, and optionally a known handicap.

    `spoiled` is the share of images whose predictions are moved to the next class. `seen` is the
    share of the training images that an epoch sees.
    """

    space = {
        "stream": Fixed(0),
        "spoiled": Fixed(0.0),
        "seen": Fixed(1.0),
        "constant": Fixed(False),
    }

    def _change_stream(self):
        torch.manual_seed(int(torch.randint(2**31, ())) + 7919 * self.params["stream"])

    def build(self):
        self._change_stream()
        super().build()

    def sample(self):
        self._change_stream()
        return super().sample()[: round(len(self.labels) * self.params["seen"])]

    def logits(self, batch):
        features = self.net.features(batch.images)
        logits = self.net.head(features)
        if self.params["constant"]:
            return self.log_prior.expand_as(logits)
        # The late digits of a feature pick the same images in every run, whatever their class.
        spoiled = (features.sum(1).abs() * 1000).frac() < self.params["spoiled"]
        return torch.where(spoiled[:, None], logits.roll(1, 1), logits)
