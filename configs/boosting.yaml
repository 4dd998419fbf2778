# Boosted trees for a table, of either task; `evolve fit` uses it beside the networks.
evolve:
  model: sklearn
data: {train: null, target: null}
estimator:
  class: boosting
  learning_rate: {evolve_range: [0.02, 0.15], scale: log, default: 0.05}
  leaves: {evolve_range: [3, 255], scale: log, discrete: true, default: 15}
  min_leaf: {evolve_range: [2, 80], scale: log, discrete: true, default: 10}
  rows: {evolve_range: [0.5, 1], default: 0.8}
  columns: {evolve_range: [0.1, 1], scale: log, default: 0.5}
  l2: {evolve_range: [0.01, 30], scale: log, default: 1}
  random_splits: {evolve_bool: true}
