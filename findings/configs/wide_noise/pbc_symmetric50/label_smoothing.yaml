format_version: 2
task:
  data: ../../../data/pbc_28.npz
  data_seed: 0
  max_train: 2000
  imbalance: null
  noise: {kind: symmetric, rate: 0.5}
  validation: as_given
  groups: null
  metric: accuracy
  checkpoint: last5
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
  parts: [label_smoothing]
  params: {smoothing: 0.4198}
  sources: {}
recipe:
  optimizer: nesterov
  finetune: head
  lr: 0.005368
  weight_decay: 0.3081
  batch_size: 128
  epochs: 50
  schedule: step
  milestones: [0.2, 0.4]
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
fingerprints: {train: 045cdfaaa2eec4b4e2cae958, val: f03c9ecaf913d5193aca56cd, test: 0fd6c8324279434634bf7255,
  weights: 55e6d07b04eac3dedc9c8f44}
