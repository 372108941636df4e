# The digits are a stand-in. --data and --backbones make this a real study.
name: sweep_imbalance
description: Does the ranking hold from a mild long tail to a severe one?
tasks:
  long_tailed:
    data: digits
    max_train: 3000  # keeps a first real study short; `null` takes every image
sweep: {over: imbalance, values: [10, 50, 100]}
methods: [erm, rs, balanced_softmax, posthoc_la]
backbones: [tiny]
recipe: {optimizer: adam, lr: 3e-4, weight_decay: 0, batch_size: 128, augment: none}
search: {trials: 8}
