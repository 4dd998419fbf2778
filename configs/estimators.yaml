# scikit-learn's classifiers, with the choice among them as a gene.
evolve:
  model: sklearn
  generations: 6
# For a table of your own: --set data.train=FILE --set data.target=COLUMN
data: {synthetic: spirals}
estimator:
  evolve_choice:
    - class: LogisticRegression
      C: {evolve_range: [1e-3, 100], scale: log, default: 1}
      max_iter: 500
    - class: ExtraTreesClassifier
      min_samples_leaf: {evolve_range: [1, 30], scale: log, discrete: true}
      max_features: {evolve_range: [0.1, 1]}
    - - class: Nystroem
        gamma: {evolve_range: [1e-3, 10], scale: log}
      - class: RidgeClassifier
        alpha: {evolve_range: [1e-3, 100], scale: log}
