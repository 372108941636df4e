# The digits are a stand-in. --data and --backbones make this a real study.
name: checkpoint_selection
description: What does each method lose when the validation split is as imbalanced as the training split?
tasks:
  long_tailed:
    data: digits
    max_train: 3000  # keeps a first real study short; `null` takes every image
    imbalance: 20
sweep: {over: validation, values: [balanced, matched]}
methods: [erm, rs, balanced_softmax, gcl]
backbones: [tiny]
recipe: {optimizer: adam, lr: 3e-4, weight_decay: 0, batch_size: 128, augment: none}
search: {trials: 8}
