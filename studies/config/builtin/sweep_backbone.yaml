# Downloads BloodMNIST at 224 pixels and pretrained weights, and needs a GPU: `evenhand plan` first.
name: sweep_backbone
description: Does the ranking hold across pretrained backbones?
tasks:
  blood: {data: bloodmnist_224, imbalance: 100}
sweep: {over: backbone}
backbones:
  - {name: resnet18, model: resnet18.a1_in1k}
  - {name: resnet50, model: resnet50.a1_in1k}
  - {name: convnext_tiny, model: convnext_tiny.fb_in1k}
  - {name: vit_small, model: vit_small_patch16_224.augreg_in1k}
  - {name: swin_tiny, model: swin_tiny_patch4_window7_224.ms_in1k}
methods: [erm, rs, balanced_softmax, mixup, crt]
recipe: {optimizer: adam, lr: 3e-4, weight_decay: 0, batch_size: 128, epochs: 50, augment: monica}
search: {trials: 12}
