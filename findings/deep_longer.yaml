# A check of deep.yaml, whose `erm` was still rising in its last epoch.
name: deep_longer
description: Does the lead over erm last when the whole ResNet-18 trains three times as long?
tasks:
  pbc_lt100: {data: data/pbc_28.npz, imbalance: 100, leaks: keep}
methods: [erm, rs, balanced_softmax, posthoc_la, crt, tau_norm]
backbones: [resnet18.a1_in1k]
recipe: {optimizer: adam, lr: 1.5e-3, weight_decay: 0, batch_size: 256, epochs: 30, augment: flips}
search: {trials: 0, repeats: 1}
seeds: 5
precision: float32
redraw: false
check_epochs: false
