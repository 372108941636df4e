versions: {evenhand: 0.3.0, torch: 2.14.1, torchvision: 0.29.1, timm: 1.0.32, ray: 2.61.0,
  optuna: 5.1.0, numpy: 2.4.6, scipy: 1.17.1, transformers: 5.27.1}
compute: {threads: 1, precision: bfloat16, compile: false, deterministic: false, loop_version: 1,
  device: cpu, hardware: AMD EPYC}
data:
  one_rater:
    fingerprints: {train: 3789aea16c358327a4648bc0, val: 8e35f375f3106c051083ea1e,
      test: 7ed5148d2b09e79e3c619543}
    classes: [atypical, normal]
    counts:
      train: [558, 1990]
      val: [91, 349]
      test: [167, 565]
    raters:
      images: 3720
      unanimous: 0.7817204301075269
      kappa: 0.5775694187020481
      expert: {balanced_accuracy: 0.8390182704457126, accuracy: 0.9140875133404482,
        counted: 1874, votes: 2196}
  symmetric7:
    fingerprints: {train: e94791f688deb1612f5aee0f, val: 3ccc31c985ce509b3e32f04e,
      test: 7ed5148d2b09e79e3c619543}
    classes: [atypical, normal]
    counts:
      train: [696, 1852]
      val: [102, 338]
      test: [167, 565]
    raters:
      images: 3720
      unanimous: 0.7817204301075269
      kappa: 0.5775694187020481
      expert: {balanced_accuracy: 0.8390182704457126, accuracy: 0.9140875133404482,
        counted: 1874, votes: 2196}
  dissent:
    fingerprints: {train: e5304b2fab14acb0fb2e27d3, val: 23a63e6ba5e918d167de26b7,
      test: 7ed5148d2b09e79e3c619543}
    classes: [atypical, normal]
    counts:
      train: [567, 1981]
      val: [87, 353]
      test: [167, 565]
    raters:
      images: 3720
      unanimous: 0.7817204301075269
      kappa: 0.5775694187020481
      expert: {balanced_accuracy: 0.8390182704457126, accuracy: 0.9140875133404482,
        counted: 1874, votes: 2196}
  symmetric22:
    fingerprints: {train: 6c9c76f80c22a61552b73531, val: 68ed5aba607aea344ecc7e9c,
      test: 7ed5148d2b09e79e3c619543}
    classes: [atypical, normal]
    counts:
      train: [891, 1657]
      val: [139, 301]
      test: [167, 565]
    raters:
      images: 3720
      unanimous: 0.7817204301075269
      kappa: 0.5775694187020481
      expert: {balanced_accuracy: 0.8390182704457126, accuracy: 0.9140875133404482,
        counted: 1874, votes: 2196}
repeats: 5
epochs: 20
