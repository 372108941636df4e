# Downloads BloodMNIST at 224 pixels and pretrained weights, and needs a GPU: `evenhand plan` first.
name: sweep_weights
description: Does the ranking hold from random, supervised and self-supervised starting weights?
tasks:
  blood: {data: bloodmnist_224, imbalance: 100}
# One architecture, and ImageNet-1k for both kinds of pretraining. For checkpoint files of your own:
# sweep: {over: weights, values: [random, pretrained, moco.pth]}
sweep: {over: backbone}
backbones:
  - {name: random, model: vit_small_patch16_224.augreg_in1k, weights: random}
  - {name: imagenet, model: vit_small_patch16_224.augreg_in1k}
  - {name: self_supervised, model: vit_small_patch16_224.dino}
methods: [erm, rs, balanced_softmax, mixup, crt]
recipe: {optimizer: adam, lr: 3e-4, weight_decay: 0, batch_size: 128, epochs: 50, augment: monica}
search: {trials: 12}
