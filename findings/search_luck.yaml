# Five searches of the baseline, for docs/explanation/search.md. docs/findings.md describes data/.
name: search_luck
description: How far does the tuned baseline depend on the luck of ten trials?
tasks:
  pbc_lt100:
    data: data/pbc_28.npz
    leaks: keep
    imbalance: 100
methods: [erm]
backbones: [resnet18.a1_in1k]
recipe: {optimizer: adam, lr: 3e-4, weight_decay: 0, batch_size: 128, epochs: 4, augment: flips}
search: {sampler: gp, trials: 10, repeats: 5}
transferred: false
seeds: 3
precision: float32
redraw: false
check_epochs: false
