"""The hooks that the training loop calls. Unchanged, they train with plain cross-entropy."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.optim import Optimizer

from trainables.backbones.network import Network
from trainables.config import Recipe
from trainables.data.feed import Batch, Feed
from trainables.optimizers import make_optimizer


@dataclass(frozen=True)
class Setting:
    """All that a method may know. It holds no true label, and nothing of the test split."""

    params: Mapping[str, Any]
    recipe: Recipe
    classes: tuple[str, ...]
    labels: Tensor  # the given training labels, on the device
    class_groups: Tensor  # per class: 0 head, 1 medium, 2 tail
    noise_rate: float | None  # as stated; only for methods that declare `needs_noise_rate`
    input_size: tuple[int, int]
    new_network: Callable[[], Network]
    parent: "Method | None" = None


@dataclass(frozen=True)
class Validation:
    """The last epoch's result on the validation split, whose labels may be noisy."""

    labels: np.ndarray
    probs: np.ndarray
    score: float


class Method(nn.Module):
    """State that changes in training belongs in parameters and buffers, so that runs resume."""

    name: ClassVar[str] = ""
    family: ClassVar[str] = "user"
    paper: ClassVar[str] = ""
    version: ClassVar[int] = 1  # raise it when results change, so that stored runs are not reused
    space: ClassVar[Mapping[str, Any]] = {}  # a user's method declares its search space here

    single_label: ClassVar[bool] = True
    multi_label: ClassVar[bool] = False
    needs_noise_rate: ClassVar[bool] = False
    default_parent: ClassVar[str | None] = None
    # False where `self.net` alone does not give the method's logits.
    can_be_parent: ClassVar[bool] = True
    # Methods that fill different slots can be combined; one without a slot stands alone.
    slot: ClassVar[Literal["sampler", "input", "criterion", "penalty", "update"] | None] = None

    counts: Tensor
    prior: Tensor
    log_prior: Tensor

    def __init__(self, setting: Setting) -> None:
        super().__init__()
        self.setting, self.params, self.labels = setting, setting.params, setting.labels
        self.device = setting.labels.device
        self.num_classes = len(setting.classes)
        self.multilabel = setting.labels.ndim == 2
        self.epoch = 0
        self.progress = 0.0  # the share of the run that is done, updated at each step
        self.events: dict[str, Tensor | float] = {}
        self.selection: Tensor | None = None
        self.train_feed: Feed
        self.optimizers: list[Optimizer] = []

        hot = self.labels if self.multilabel else F.one_hot(self.labels, self.num_classes)
        # A class without images counts as one, which keeps weights and logarithms finite.
        counts = hot.sum(0).float().clamp(min=1)
        prior = counts / counts.sum()
        for name, value in {"counts": counts, "prior": prior, "log_prior": prior.log()}.items():
            self.register_buffer(name, value, persistent=False)
        self.build()
        self.to(self.device)

    @property
    def epochs(self) -> int:
        return self.setting.recipe.epochs

    # Hooks, in the order of their first call.

    def build(self) -> None:
        """Make networks and buffers, without images. Raise InputError to refuse a setting."""
        self.net = self.setting.new_network()

    def make_optimizers(self) -> list[Optimizer]:
        return [self.optimizer(self.parameters())]

    def start(self) -> None:
        """Set state that depends on the images (`self.train_feed`), once, before any epoch."""

    def before_epoch(self, validation: Validation | None) -> None:
        """Called in evaluation mode, without gradients. `validation` is None at first."""

    def sample(self) -> Tensor:
        """This epoch's training indices, in order. The loop cuts them into batches."""
        return torch.randperm(len(self.labels))

    def step(self, batch: Batch) -> Tensor:
        """Update the networks, and return the loss. Gradients have been cleared."""
        loss = self.loss(batch)
        loss.backward()
        self.apply_gradients()
        return loss

    def loss(self, batch: Batch) -> Tensor:
        return self.objective(self.net.features(batch.images), batch.labels)

    def objective(self, features: Tensor, labels: Tensor) -> Tensor:
        return self.criterion(self.net.head(features), labels)

    def criterion(self, logits: Tensor, labels: Tensor) -> Tensor:
        """A mean over the batch, so that one range of learning rates suits every method."""
        if self.multilabel:
            return F.binary_cross_entropy_with_logits(logits, labels)
        return F.cross_entropy(logits, labels)

    def logits(self, batch: Batch) -> Tensor:
        """The prediction rule."""
        return self.net(batch.images)

    # Tools for the hooks.

    def optimizer(self, parameters: Iterable[Any], **options: Any) -> Optimizer:
        """The recipe's optimizer. Options: `lr_scale`, or torch's own such as `weight_decay`."""
        return make_optimizer(parameters, self.setting.recipe, **options)

    def apply_gradients(self) -> None:
        for optimizer in self.optimizers:
            optimizer.step()

    def epoch_at(self, share: float) -> int:
        """The epoch at which a stage begins. Both sides get one even in a very short run."""
        if share <= 0 or share >= 1:
            return 0 if share <= 0 else self.epochs
        return min(max(round(share * self.epochs), 1), self.epochs - 1)

    def probabilities(self, logits: Tensor) -> Tensor:
        return logits.sigmoid() if self.multilabel else logits.softmax(1)

    def count_event(self, name: str, times: Tensor | float = 1.0) -> None:
        """Add to a figure that TensorBoard shows for each epoch, such as empty selections."""
        self.events[name] = self.events.get(name, 0.0) + times

    def note_selection(self, indices: Tensor, trusted: Tensor | bool = True) -> None:
        """Say which training images were trusted in this epoch, for the diagnostics."""
        if self.selection is None:
            self.selection = torch.zeros(len(self.labels), dtype=torch.bool, device=self.device)
        self.selection[indices] = trusted
