# Small boosted trees for the classes of a small table, where large ones learn the labels' noise.
evolve:
  model: sklearn
data: {train: null, target: null}
estimator:
  class: boosting
  learning_rate: {evolve_range: [0.03, 0.15], scale: log, default: 0.05}
  leaves: {evolve_range: [3, 48], scale: log, discrete: true, default: 6}
  min_leaf: {evolve_range: [2, 40], scale: log, discrete: true, default: 4}
  rows: {evolve_range: [0.6, 1], default: 0.9}
  columns: {evolve_range: [0.2, 1], scale: log, default: 0.7}
  l2: {evolve_range: [0.01, 10], scale: log, default: 0.3}
  random_splits: {evolve_bool: true}
