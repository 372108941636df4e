format_version: 3
task:
  data:
    labels: ../../../data/mitoses/AMI-BR.csv
    images: ../../../data/mitoses/AMi-Br.zip
    image_pattern: '{dataset}_{uid}'
    raters: [expert1_atypical, expert2_atypical, expert3_atypical]
    relabel: {'True': atypical, 'False': normal}
    group_column: slide
    size: 112
  data_seed: 0
  draw: 0
  leaks: drop
  max_train: null
  imbalance: null
  noise: {kind: symmetric, rate: 0.073}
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
  parts: [coteaching]
  params: {rate_scale: 1, ramp: 0.04034}
  sources: {}
recipe:
  optimizer: adam
  finetune: head
  lr: 0.3
  weight_decay: 1.0e-05
  batch_size: 256
  epochs: 20
  schedule: cosine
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
  ema: null
parent: null
compute: {threads: 1, precision: bfloat16, compile: false, deterministic: false}
augment_sources: []
fingerprints: {train: e94791f688deb1612f5aee0f, val: 3ccc31c985ce509b3e32f04e, test: 7ed5148d2b09e79e3c619543,
  weights: 55e6d07b04eac3dedc9c8f44}
