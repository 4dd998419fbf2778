evolve:
  model: forecast
data: {train: series.txt, window: 24}
lags: {evolve_range: [1, 24], discrete: true, default: 1}
penalty: {evolve_range: [1e-3, 100], scale: log}
