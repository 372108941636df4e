# The check against a published table in docs/findings.md.
name: retina
description: The 11-nearest-neighbour score of a pretrained ResNet-18 on RetinaMNIST.
tasks:
  retina: {data: retinamnist, metric: accuracy}
methods: [neighbours.py]
backbones:
  - {model: padded_resnet.py, input_size: 28, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
recipe: {finetune: head, augment: none, epochs: 1}
search: {trials: 0}
seeds: 1
precision: float32
