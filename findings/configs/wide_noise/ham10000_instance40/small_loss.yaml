format_version: 2
task:
  data: {path: ../../../data/ham10000, size: 112}
  data_seed: 0
  max_train: 2000
  imbalance: null
  noise: {kind: instance, rate: 0.4}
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
  parts: [small_loss]
  params: {rate_scale: 0.8387, ramp: 0.39}
  sources: {}
recipe:
  optimizer: nesterov
  finetune: head
  lr: 0.001703
  weight_decay: 8.394e-05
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
fingerprints: {train: 5114b3b8085814e55225e174, val: 868c96707fb8ff486718a4f8, test: 6835a6414be8156d3c7c6b1e,
  weights: 55e6d07b04eac3dedc9c8f44}
