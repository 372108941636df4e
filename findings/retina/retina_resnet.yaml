# The check against MedMNIST's own table in docs/findings.md.
name: retina_resnet
description: A ResNet-18 that is trained from random weights on RetinaMNIST, by MedMNIST's recipe.
tasks:
  retina: {data: retinamnist, metric: auroc, leaks: keep}
methods: [erm]
backbones:
  - {model: small_image_resnet.py, input_size: 28, mean: 0.5, std: 0.5}
recipe: {optimizer: adam, lr: 1e-3, batch_size: 128, epochs: 100, schedule: step, milestones: [0.5, 0.75], augment: none}
search: {trials: 0, repeats: 1}
seeds: 1
precision: float32
redraw: false
check_epochs: false
