# The digits are a stand-in. --data and --backbones make this a real study.
name: sweep_noise
description: Does the ranking hold from a few wrong labels to many?
tasks:
  noisy:
    data: digits
    max_train: 3000  # keeps a first real study short; `null` takes every image
    noise: {kind: symmetric}
sweep: {over: noise.rate, values: [0.2, 0.5, 0.7]}
methods: [erm, gce, small_loss, coteaching]
backbones: [tiny]
recipe: {optimizer: adam, lr: 3e-4, weight_decay: 0, batch_size: 128, augment: none}
search: {trials: 8}
