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
