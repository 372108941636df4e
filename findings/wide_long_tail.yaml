# The long-tailed half of the wide study in docs/findings.md, which says what belongs in data/.
name: wide_long_tail
description: 28 methods for long tails on a frozen DINOv2, beside MONICA's recipe.
tasks:
  pbc_lt100: {data: data/pbc_28.npz, imbalance: 100, leaks: keep}
  ham10000: {data: {path: data/ham10000, size: 112}, leaks: keep}
# Left out are the methods whose idea needs an encoder that learns. That includes the branches of
# bbn, sade and ride, and the adapters of lift.
methods: [
  erm, rs, rw, weighted_softmax, focal, cb, cb_focal,
  balanced_softmax, prior_ce, la, vs, lade, ldam_drw, seql, gcl,
  mixup, sam, deconfound, class_mean,
  posthoc_la, crt, lws, tau_norm, knn, mislas, disalign, gcl_stage2, weight_balancing,
]
backbones:
  - {model: facebook/dinov2-small, input_size: 112}
# MONICA's recipe, without its augmentation, so that each image is encoded once.
recipe: {finetune: head, augment: none, optimizer: adam, lr: 3e-4, weight_decay: 0, batch_size: 256, epochs: 50}
search: {sampler: gp, parent_trial: best, trials: 20, repeats: 5}
seeds: 2
precision: float32
redraw: false
check_epochs: false
