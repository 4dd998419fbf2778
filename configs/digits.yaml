# Population-based training of small convolutional networks on scikit-learn's 8x8 digits.
evolve:
  model: cnn
  strategy: pbt
  generations: 10
data: {bundled: digits}
stages: [[16, 32], [32]]
hidden: 0
crop: {evolve_range: [0, 1], discrete: true, perturb: true}
batch_size: 32
steps: 60
checks: 10
optimizer:
  learning_rate: {evolve_range: [1e-3, 1e-1], scale: log}
  weight_decay: {evolve_range: [1e-3, 1], scale: log}
  beta1: {evolve_range: [0.5, 0.98], scale: reverse_log}
schedule: {steps: 600}
