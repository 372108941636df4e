format_version: 2
task:
  data: {path: ../../../data/ham10000, size: 112}
  data_seed: 0
  max_train: null
  imbalance: null
  noise: null
  validation: as_given
  groups: null
  metric: balanced_accuracy
  checkpoint: best_val
  ood: null
  folds: null
  fold: null
  search_per_fold: true
  positive: []
  threshold: null
  prevalence: null
  subgroups: []
  external: null
backbone:
  model: facebook/dinov2-small
  weights: pretrained
  input_size: 112
  arguments: null
  mean: null
  std: null
  pooling: null
  prefix: null
  sources: {}
method:
  parts: [rw]
  params: {weight_power: 1.069}
  sources: {}
recipe:
  optimizer: adam
  finetune: head
  lr: 0.00104
  weight_decay: 1.0e-05
  batch_size: 256
  epochs: 50
  schedule: constant
  milestones: [0.4, 0.8]
  augment: none
  momentum: 0.9
  stage2_epochs: null
  stage2_features: cached
  rank: 8
  cached_views: 4
  warmup: 0.0
  layer_decay: 1.0
  drop_path: 0.0
parent: null
compute: {threads: 1, precision: float32, compile: false}
augment_sources: []
fingerprints: {train: da49b690d97b8695ece9f7fb, val: be19eef8c3190eee764c7da1, test: 6835a6414be8156d3c7c6b1e,
  weights: 55e6d07b04eac3dedc9c8f44}
