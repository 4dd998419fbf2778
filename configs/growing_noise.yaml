# Noise that grows with x: the predicted deviation should follow it.
evolve:
  model: mlp
data: {synthetic: growing_noise}
input_layer:
  units: 32
  activation: {evolve_choice: [tanh, sin, silu]}
  gain: {evolve_range: [1, 8], scale: log}
layers:
  evolve_list:
    units: {evolve_range: [16, 64], step: 16}
    activation: {evolve_choice: [silu, tanh, relu]}
  length: [1, 2]
heads:
  evolve_choice:
    - kind: separate
      deviation: {evolve_list: {units: 16, activation: tanh}, length: [1, 2]}
    - kind: shared
      mean: {evolve_list: {units: 16, activation: silu}, length: [0, 1]}
      deviation: {evolve_list: {units: 16, activation: silu}, length: [0, 1]}
deviation:
  beta: {evolve_range: [0, 1]}
batch_size: 64
steps: {evolve_range: [500, 2000], scale: log, step: 100}
optimizer:
  learning_rate: {evolve_range: [2e-3, 5e-2], scale: log}
  weight_decay: {evolve_range: [1e-4, 0.1], scale: log}
