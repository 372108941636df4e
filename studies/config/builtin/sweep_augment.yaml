# The digits are a stand-in. --data and --backbones make this a real study.
name: sweep_augment
description: Does the ranking hold under stronger augmentation?
tasks:
  long_tailed:
    data: digits
    max_train: 3000  # keeps a first real study short; `null` takes every image
    imbalance: 20
sweep: {over: augment, values: [none, crop, randaugment, augmix]}
methods: [erm, rs, balanced_softmax, posthoc_la]
backbones: [tiny]
recipe: {optimizer: adam, lr: 3e-4, weight_decay: 0, batch_size: 128, epochs: 15}
search: {trials: 8}
