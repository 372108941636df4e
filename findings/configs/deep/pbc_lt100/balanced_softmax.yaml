format_version: 2
task:
  data: ../../../data/pbc_28.npz
  data_seed: 0
  max_train: null
  imbalance: 100.0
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
  model: resnet18.a1_in1k
  weights: pretrained
  input_size: null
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
  finetune: full
  lr: 0.001163
  weight_decay: 1.0e-06
  batch_size: 256
  epochs: 10
  schedule: constant
  milestones: [0.4, 0.8]
  augment: flips
  momentum: 0.9
  stage2_epochs: null
  stage2_features: cached
  rank: 8
  cached_views: 4
  warmup: 0.0
  layer_decay: 1.0
  drop_path: 0.0
parent: null
compute: {threads: 1, precision: bfloat16, compile: false}
augment_sources: []
fingerprints: {train: 83b868ccff4de4b7a612f5c9, val: 1be8623cee78482081cf1454, test: 0fd6c8324279434634bf7255,
  weights: 7284fd4c1b79598f7e13d040}
