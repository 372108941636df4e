name: lab
tasks:
  digits: {data: digits, imbalance: 20}
methods:
  - erm
  - balanced_softmax
  - name: ours
    function: train.py:fit
    params: {lr: 1e-3, smoothing: 0.1}
    space: {lr: {low: 1e-4, high: 1e-1, log: true}, smoothing: {low: 0, high: 0.3}}
focus: ours
backbones: [mlp]
recipe: {epochs: 20, augment: none}
search: {trials: 8}
