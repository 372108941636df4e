versions: {evenhand: 0.3.0, torch: 2.14.1, torchvision: 0.29.1, timm: 1.0.32, ray: 2.61.0,
  optuna: 5.1.0, numpy: 2.4.6, scipy: 1.17.1, transformers: 5.27.1}
compute: {threads: 1, precision: bfloat16, compile: false, deterministic: false, loop_version: 1,
  device: cpu, hardware: AMD EPYC}
data:
  pbc_lt100:
    fingerprints: {train: 83b868ccff4de4b7a612f5c9, val: 47117a062947065d6e47ac55,
      test: 28ad833d6f228dcccd1c28e1}
    classes: ['0', '1', '2', '3', '4', '5', '6', '7']
    counts:
      train: [45, 1206, 168, 625, 23, 87, 2329, 324]
      val: [121, 312, 155, 290, 122, 142, 334, 235]
      test: [241, 620, 310, 579, 243, 283, 665, 470]
    raters: null
  ham10000:
    fingerprints: {train: da49b690d97b8695ece9f7fb, val: be19eef8c3190eee764c7da1,
      test: 993ceefa8335d3cd6d420f5f}
    classes: [akiec, bcc, bkl, df, mel, nv, vasc]
    counts:
      train: [228, 360, 769, 80, 778, 4694, 99]
      val: [33, 51, 110, 12, 111, 670, 14]
      test: [66, 103, 220, 23, 224, 1340, 29]
    raters: null
repeats: 10
epochs: 40
