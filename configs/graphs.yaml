# Graph networks that predict class probabilities; `evolve fit` uses it for graphs in the TU format.
# Give --set data.train=PATH, or try it with --set data.synthetic=bonds.
evolve:
  model: gin
data: {train: null}
aggregation: {evolve_choice: [sum, pna, laf]}
layers: {evolve_range: [1, 4], discrete: true, default: 2}
units: {evolve_choice: [16, 32]}
dropout: {evolve_range: [0, 0.6]}
batch_size: 32
steps: {evolve_range: [100, 600], scale: log, step: 50}
epochs: 5
max_steps: 10000
checks: 6
optimizer:
  learning_rate: {evolve_range: [2e-3, 3e-2], scale: log}
  weight_decay: {evolve_range: [1e-2, 1], scale: log}
