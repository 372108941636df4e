# The digits are a stand-in. --data and --backbones make this a real study.
name: ood_detection
description: Which methods know an image of an unseen class, with and without tuning?
tasks:
  long_tailed:
    data: digits
    max_train: 3000  # keeps a first real study short; `null` takes every image
    imbalance: 20
    ood: {rarest: 2}  # or {classes: [...]}, or {images: FOLDER}
methods: [erm, rs, balanced_softmax, ldam_drw, posthoc_la]
backbones: [tiny]
recipe: {optimizer: adam, lr: 3e-4, weight_decay: 0, batch_size: 128, augment: none}
search: {trials: 8}
