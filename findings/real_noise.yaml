# The study of real noise in docs/findings.md, which says what belongs in data/.
name: real_noise
description: Pathologists' disagreement on AMi-Br, beside synthetic noise of the same rate.
tasks:
  one_rater:
    data: &mitoses
      labels: data/mitoses/AMI-BR.csv
      images: data/mitoses/AMi-Br.zip
      image_pattern: "{dataset}_{uid}"
      raters: [expert1_atypical, expert2_atypical, expert3_atypical]
      relabel: {True: atypical, False: normal}
      group_column: slide
    noise: {kind: one_rater}
    external:
      atnorm_md:
        labels: data/mitoses/AtNorM-MD_expert_votes.csv
        images: data/mitoses/AtNorM-MD.zip
        raters: [Expert_1, Expert_2, Expert_3, Expert_4, Expert_5]
  # One of three raters dissents on 22% of the images, so a drawn one differs on 7.3%.
  symmetric7: {data: *mitoses, noise: {kind: symmetric, rate: 0.073}}
  dissent: {data: *mitoses, noise: {kind: dissent}}
  symmetric22: {data: *mitoses, noise: {kind: symmetric, rate: 0.22}}
methods: [erm, balanced_softmax, soft_labels, label_smoothing, sce, gce, nce_rce, anl, elr, rolt, small_loss, coteaching]
backbones:
  - {model: facebook/dinov2-small, input_size: 112}
recipe: {finetune: head, augment: none, optimizer: adam, lr: 1e-2, weight_decay: 0, schedule: cosine, batch_size: 256, epochs: 20}
search: {trials: 10, repeats: 5}
seeds: 1
transferred: false
