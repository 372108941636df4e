versions: {evenhand: 0.1.0, torch: 2.14.1, torchvision: 0.29.1, timm: 1.0.32, ray: 2.61.0,
  optuna: 5.1.0, numpy: 2.4.6, scipy: 1.17.1}
compute: {threads: 1, precision: float32, loop_version: 1, device: cpu}
data:
  pbc_lt100:
    fingerprints: {train: 83b868ccff4de4b7a612f5c9, val: 1be8623cee78482081cf1454,
      test: 0fd6c8324279434634bf7255}
    classes: ['0', '1', '2', '3', '4', '5', '6', '7']
    counts:
      train: [45, 1206, 168, 625, 23, 87, 2329, 324]
      val: [122, 312, 155, 290, 122, 142, 334, 235]
      test: [244, 624, 310, 580, 243, 284, 666, 470]
  ham10000:
    fingerprints: {train: 077fae745a7cfe1c0d660f3c, val: 0d3ec9e330923437f02c6855,
      test: 3f453d6bcf7779436a2c1832}
    classes: [akiec, bcc, bkl, df, mel, nv, vasc]
    counts:
      train: [130, 205, 439, 46, 444, 2679, 57]
      val: [33, 51, 110, 12, 111, 670, 14]
      test: [66, 103, 220, 23, 224, 1341, 29]
  pbc_noisy50:
    fingerprints: {train: 7d9285a574bd1c5a8db8e88e, val: f03c9ecaf913d5193aca56cd,
      test: 0fd6c8324279434634bf7255}
    classes: ['0', '1', '2', '3', '4', '5', '6', '7']
    counts:
      train: [160, 210, 153, 217, 156, 188, 245, 171]
      val: [163, 258, 180, 241, 183, 198, 272, 217]
      test: [244, 624, 310, 580, 243, 284, 666, 470]
