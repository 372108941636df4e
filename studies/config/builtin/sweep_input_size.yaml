# Downloads BloodMNIST at 224 pixels and pretrained weights, and needs a GPU: `evenhand plan` first.
name: sweep_input_size
description: Does the ranking hold from small images to large?
tasks:
  blood: {data: bloodmnist_224, imbalance: 100}
sweep: {over: input_size, values: [32, 64, 128, 224]}
backbones: [resnet18.a1_in1k]
methods: [erm, rs, balanced_softmax, mixup, crt]
recipe: {optimizer: adam, lr: 3e-4, weight_decay: 0, batch_size: 128, epochs: 50, augment: monica}
search: {trials: 12}
