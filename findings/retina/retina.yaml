# The check against a published table in docs/findings.md.
name: retina
description: The 11-nearest-neighbour score of a pretrained ResNet-18 on RetinaMNIST, and a tuned one.
tasks:
  retina: {data: retinamnist, metric: accuracy, leaks: keep}
methods: [neighbours.py]
backbones:
  - {model: padded_resnet.py, input_size: 28, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
recipe: {finetune: head, augment: none, epochs: 1}
search: {trials: 12, repeats: 3}
transferred: false
seeds: 1
precision: float32
redraw: false
check_epochs: false
