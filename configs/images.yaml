# Population-based training of small convolutional networks; `evolve fit` uses it for images.
# Give --set data.train=PATH, or try it with --set data.synthetic=shapes.
evolve:
  model: cnn
  strategy: pbt
  population: 4
  exploit: truncation
data: {train: null}
stages: [[16], [32], [64], [128]]
hidden: 0
flip: {evolve_bool: true, perturb: true, default: false}
crop: {evolve_range: [0, 3], discrete: true, perturb: true, default: 1}
batch_size: 64
# The rate decays within each generation, so the run may end after any of them.
steps: 300
checks: 2
optimizer:
  learning_rate: {evolve_range: [5e-4, 2e-2], scale: log, default: 6e-3}
  weight_decay: {evolve_range: [1e-2, 0.5], scale: log}
