# The baseline's search on pbc_lt100, three times over. The first is that of findings.yaml.
name: search_luck
description: How far does the tuned baseline depend on the luck of ten trials?
tasks:
  pbc_lt100:
    data: data/pbc_28.npz
    imbalance: 100
methods: [erm]
backbones: [resnet18.a1_in1k]
recipe: {optimizer: adam, lr: 3e-4, weight_decay: 0, batch_size: 128, epochs: 4, augment: flips}
search: {trials: 10, repeats: 3}
transferred: false
seeds: 3
precision: float32
