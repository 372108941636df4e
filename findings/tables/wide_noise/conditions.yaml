versions: {evenhand: 0.3.0, torch: 2.14.1, torchvision: 0.29.1, timm: 1.0.32, ray: 2.61.0,
  optuna: 5.1.0, numpy: 2.4.6, scipy: 1.17.1, transformers: 5.27.1}
compute: {threads: 1, precision: bfloat16, compile: false, deterministic: false, loop_version: 1,
  device: cpu, hardware: AMD EPYC}
data:
  pbc_symmetric50:
    fingerprints: {train: 045cdfaaa2eec4b4e2cae958, val: 142259e4983e65e05a652c5d,
      test: 28ad833d6f228dcccd1c28e1}
    classes: ['0', '1', '2', '3', '4', '5', '6', '7']
    counts:
      train: [194, 298, 227, 302, 216, 215, 297, 251]
      val: [166, 258, 177, 235, 194, 192, 277, 212]
      test: [241, 620, 310, 579, 243, 283, 665, 470]
    raters: null
  ham10000_instance40:
    fingerprints: {train: 5114b3b8085814e55225e174, val: 868c96707fb8ff486718a4f8,
      test: 993ceefa8335d3cd6d420f5f}
    classes: [akiec, bcc, bkl, df, mel, nv, vasc]
    counts:
      train: [131, 132, 324, 42, 370, 947, 54]
      val: [49, 64, 156, 21, 186, 507, 18]
      test: [66, 103, 220, 23, 224, 1340, 29]
    raters: null
repeats: 10
epochs: 40
