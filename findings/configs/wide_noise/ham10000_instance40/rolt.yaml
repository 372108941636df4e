format_version: 3
task:
  data: {path: ../../../data/ham10000, size: 112}
  data_seed: 0
  draw: 0
  leaks: drop
  max_train: 2000
  imbalance: null
  noise: {kind: instance, rate: 0.4}
  validation: as_given
  groups: null
  metric: balanced_accuracy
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
  parts: [rolt]
  params: {warm_up: 0.4241, guess_momentum: 0.6, reweight_from: 0.6506, beta: 0.99997113}
  sources: {}
recipe:
  optimizer: adam
  finetune: head
  lr: 0.00097
  weight_decay: 0.007625
  batch_size: 256
  epochs: 40
  schedule: cosine
  milestones: [0.4, 0.8]
  augment: none
  momentum: 0.9
  stage2_epochs: null
  stage2_features: cached
  rank: 8
  cached_views: 1
  warmup: 0.0
  layer_decay: 1.0
  drop_path: 0.0
  ema: null
parent: null
compute: {threads: 1, precision: bfloat16, compile: false, deterministic: false}
augment_sources: []
fingerprints: {train: 5114b3b8085814e55225e174, val: 868c96707fb8ff486718a4f8, test: 993ceefa8335d3cd6d420f5f,
  weights: 55e6d07b04eac3dedc9c8f44}
