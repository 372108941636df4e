name: own_method
tasks:
  long_tailed: {data: digits, imbalance: 20}
methods:
  - erm
  - poly_loss.py
  - {name: mixup_bs, method: [mixup, balanced_softmax]}
  - {name: crt_on_mixup, method: crt, parent: mixup}
backbones: [tiny]
recipe: {lr: 1e-3, epochs: 15, augment: none}
search: {trials: 6}
