# Population-based training of 16 networks on CIFAR-10, for a GPU. Give --set data.train=PATH.
evolve:
  model: cnn
  strategy: pbt
  population: 16
  metric: accuracy
  generations: 20
data: {train: null}
stages: [[32, 32], [64, 64], [128, 128]]
hidden: 0
flip: true
crop: {evolve_range: [1, 4], discrete: true, perturb: true, default: 3}
batch_size: 64
steps: 1000
checks: 5
optimizer:
  learning_rate: {evolve_range: [5e-4, 2e-2], scale: log}
  weight_decay: {evolve_range: [1e-2, 0.5], scale: log}
  epsilon: {evolve_range: [1e-9, 1e-5], scale: log}
  beta1: {evolve_range: [0.8, 0.97], scale: reverse_log}
  beta2: {evolve_range: [0.95, 0.9995], scale: reverse_log}
schedule: {steps: 20000, warmup: 0.02}
