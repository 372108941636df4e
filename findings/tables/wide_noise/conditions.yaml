versions: {evenhand: 0.1.0, torch: 2.14.1, torchvision: 0.29.1, timm: 1.0.32, ray: 2.61.0,
  optuna: 5.1.0, numpy: 2.4.6, scipy: 1.17.1, transformers: 5.27.1}
compute: {threads: 1, precision: float32, loop_version: 1, device: cpu}
data:
  pbc_symmetric50:
    fingerprints: {train: 045cdfaaa2eec4b4e2cae958, val: f03c9ecaf913d5193aca56cd,
      test: 0fd6c8324279434634bf7255}
    classes: ['0', '1', '2', '3', '4', '5', '6', '7']
    counts:
      train: [194, 298, 227, 302, 216, 215, 297, 251]
      val: [163, 258, 180, 241, 183, 198, 272, 217]
      test: [244, 624, 310, 580, 243, 284, 666, 470]
  ham10000_instance40:
    fingerprints: {train: 5114b3b8085814e55225e174, val: 868c96707fb8ff486718a4f8,
      test: 6835a6414be8156d3c7c6b1e}
    classes: [akiec, bcc, bkl, df, mel, nv, vasc]
    counts:
      train: [131, 132, 324, 42, 370, 947, 54]
      val: [49, 64, 156, 21, 186, 507, 18]
      test: [66, 103, 220, 23, 224, 1341, 29]
