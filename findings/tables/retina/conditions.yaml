versions: {evenhand: 0.3.0, torch: 2.14.1, torchvision: 0.29.1, timm: 1.0.32, ray: 2.61.0,
  optuna: 5.1.0, numpy: 2.4.6, scipy: 1.17.1}
compute: {threads: 1, precision: float32, compile: false, deterministic: false, loop_version: 1,
  device: cpu, hardware: AMD EPYC}
data:
  retina:
    fingerprints: {train: 3fd47e5338e40f9eb3d21623, val: e833684fd05336e069af1939,
      test: 257d72e92d3540a6db9a8da4}
    classes: ['0', '1', '2', '3', '4']
    counts:
      train: [486, 128, 206, 194, 66]
      val: [54, 12, 28, 20, 6]
      test: [174, 46, 92, 68, 20]
    raters: null
repeats: 3
epochs: 1
