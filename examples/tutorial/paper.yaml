name: paper
description: Does my loss beat five rivals when all are tuned alike?
tasks:
  skin: {folds: 5}  # the images come from --data
image_size: 112
methods:
  - {name: mine, method: my_method.py}
  - {name: no_shift, method: my_method.py, hold: {tau: 0}}
  - erm
  - rw
  - focal
  - balanced_softmax
  - ldam_drw
focus: mine
backbones:
  - {model: facebook/dinov2-small, input_size: 112}
recipe: {finetune: head, augment: none, lr: 1e-3, schedule: cosine}
search: {trials: 12, repeats: 1}  # each fold has its own search
