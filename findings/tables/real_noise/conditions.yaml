versions: {evenhand: 0.3.0, torch: 2.14.1, torchvision: 0.29.1, timm: 1.0.32, ray: 2.61.0,
  optuna: 5.1.0, numpy: 2.4.6, scipy: 1.17.1}
compute: {threads: 1, precision: bfloat16, compile: false, deterministic: false, loop_version: 1,
  device: cpu, hardware: AMD EPYC}
data:
  one_rater:
    fingerprints: {train: 781d1cf17afba99b736b9ba0, val: 2f93208107672e9177d02ff3,
      test: 577f96e37f689e6b430cd64b}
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
    fingerprints: {train: 1ad9bd0ab8c965d6e4f3e274, val: 2827ee585471256517aac77c,
      test: 577f96e37f689e6b430cd64b}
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
    fingerprints: {train: ae9020c78f44c810d01fc979, val: f0c37cdb8fb998feda5c60c5,
      test: 577f96e37f689e6b430cd64b}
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
    fingerprints: {train: 98f03a856fbe6e72d14ccbe2, val: 0839c0a33b60c55b4256c9b4,
      test: 577f96e37f689e6b430cd64b}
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
epochs: 40
