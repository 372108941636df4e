# The deep study of docs/findings.md, which says how to get the data.
name: deep
description: Six methods for long tails on a ResNet-18 that is trained whole, until it has converged.
tasks:
  pbc_lt50:
    data: {path: data/pbc_28.npz, balanced_test: 150}
    max_train: 1500
    imbalance: 50
    validation: balanced
methods: [erm, rs, balanced_softmax, posthoc_la, crt, los]
backbones: [resnet18.a1_in1k]
# MONICA's optimizer and rate, with smaller batches for fewer images.
recipe: {optimizer: adam, lr: 3e-4, weight_decay: 0, batch_size: 64, augment: flips, epochs: auto}
search: {trials: 5, repeats: 3}
seeds: 1
transferred: false
