# The deep study of docs/findings.md, which says how to get the data.
name: deep
description: Six methods for long tails on a ResNet-18 that is trained whole.
tasks:
  pbc_lt100: {data: data/pbc_28.npz, imbalance: 100, leaks: keep}
methods: [erm, rs, balanced_softmax, posthoc_la, crt, tau_norm]
backbones: [resnet18.a1_in1k]
# MONICA trains for 50 epochs at a rate of 3e-4. This is a fifth as long, at five times the rate.
recipe: {optimizer: adam, lr: 1.5e-3, weight_decay: 0, batch_size: 256, epochs: 10, augment: flips}
search: {sampler: gp, parent_trial: best, trials: 10, repeats: 3}
seeds: 1
precision: bfloat16
redraw: false
check_epochs: false
