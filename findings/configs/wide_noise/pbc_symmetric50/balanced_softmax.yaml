format_version: 3
task:
  data: ../../../data/pbc_28.npz
  data_seed: 0
  draw: 0
  leaks: drop
  max_train: 2000
  imbalance: null
  noise: {kind: symmetric, rate: 0.5}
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
  parts: [balanced_softmax]
  params: {}
  sources: {}
recipe:
  optimizer: adam
  finetune: head
  lr: 0.00482
  weight_decay: 0.2601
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
fingerprints: {train: 045cdfaaa2eec4b4e2cae958, val: 142259e4983e65e05a652c5d, test: 28ad833d6f228dcccd1c28e1,
  weights: 55e6d07b04eac3dedc9c8f44}
