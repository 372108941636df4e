# The noisy half of the wide study in docs/findings.md, which says what belongs in data/.
name: wide_noise
description: 14 methods for noisy labels on a frozen DINOv2, beside LNMBench's recipe.
tasks:
  pbc_symmetric50:
    data: data/pbc_28.npz
    leaks: keep
    metric: accuracy
    max_train: 2000
    noise: {kind: symmetric, rate: 0.5}
  ham10000_instance40:
    data: {path: data/ham10000, size: 112}
    leaks: keep
    metric: accuracy
    max_train: 2000
    noise: {kind: instance, rate: 0.4}
# Left out are disc, dividemix and medssl, which need each image encoded in many augmented views,
# and cufit, which needs adapters.
methods:
  - erm
  - label_smoothing
  - sce
  - gce
  - elr
  - sop
  - {name: cdr, method: cdr, recipe: {weight_decay: 1.0e-3}}  # it acts through the decay
  - t_revision
  - volminnet
  - small_loss
  - coteaching
  - coteaching_plus
  - codis
  - jocor
backbones:
  - {model: facebook/dinov2-small, input_size: 112}
recipe:  # that of LNMBench's cross-entropy baseline
  finetune: head
  augment: none
  optimizer: nesterov
  lr: 0.01
  momentum: 0.9
  weight_decay: 0
  batch_size: 128
  schedule: step
  milestones: [0.2, 0.4]
  epochs: 50
search: {sampler: gp, trials: 20, repeats: 5}
seeds: 2
precision: float32
redraw: false
check_epochs: false
