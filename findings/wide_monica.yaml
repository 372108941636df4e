# The methods of wide_long_tail.yaml under the recipe of MONICA, without a search.
name: wide_monica
description: Methods for long tails on a frozen DINOv2, at a rate that was made for whole networks.
tasks:
  pbc_lt100: {data: data/pbc_28.npz, imbalance: 100}
  ham10000: {data: data/ham10000}
methods: [
  erm, rs, rw, weighted_softmax, focal, cb, cb_focal,
  balanced_softmax, prior_ce, la, vs, lade, ldam_drw, seql, gcl,
  mixup, sam, deconfound, class_mean, bbn, sade, ride,
  posthoc_la, crt, los, lws, tau_norm, knn, mislas, disalign, gcl_stage2, weight_balancing,
]
backbones:
  - {model: facebook/dinov2-small, input_size: 112}
recipe: {finetune: head, augment: none, optimizer: adam, lr: 3e-4, weight_decay: 0, batch_size: 256, epochs: 50}
search: {trials: 0, repeats: 3}
seeds: 1
check_epochs: false
