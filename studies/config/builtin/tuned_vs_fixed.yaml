# The digits are a stand-in. --data and --backbones make this a real study.
name: tuned_vs_fixed
description: Do methods for long tails and for noisy labels keep their ranks once all are tuned?
tasks:
  long_tailed:
    data: {name: digits, shares: [0.5, 0.3, 0.2]}
    max_train: 3000  # keeps a first real study short; `null` takes every image
    imbalance: 50
  noisy:
    # Validation labels are wrong as often, so the search needs more of them.
    data: {name: digits, shares: [0.4, 0.4, 0.2]}
    max_train: 3000
    noise: {kind: symmetric, rate: 0.4}
    methods: [erm, small_loss]
methods: [erm, focal, balanced_softmax]
backbones: [mlp]
recipe: {optimizer: adam, lr: 3e-4, weight_decay: 0, batch_size: 64, augment: none}
search: {trials: 6}
