# Networks that predict a number and its uncertainty from a table; `evolve fit` uses it.
evolve:
  model: mlp
data: {train: null, target: null}
input_layer:
  units: {evolve_range: [32, 128], scale: log, step: 16}
  activation: {evolve_choice: [sin, mish, tanh]}
  dropout: {evolve_choice: [0.0, {evolve_range: [0.03, 0.4], scale: log}], default: 0.1}
  gain: {evolve_range: [1, 12], scale: log}
  start: {evolve_choice: [single, dense]}
layers:
  evolve_list:
    units: {evolve_range: [32, 128], scale: log, step: 16}
    activation: {evolve_choice: [silu, mish, relu]}
    dropout: {evolve_choice: [0.0, {evolve_range: [0.03, 0.3], scale: log}]}
  length: [1, 2]
  default: 1
heads:
  kind: {evolve_choice: [separate, shared]}
  deviation: [{units: 8, activation: tanh}]
deviation:
  floor: {evolve_range: [1e-4, 0.1], scale: log}
  scale: {evolve_range: [0.1, 1], scale: log}
  beta: {evolve_range: [0, 1]}
batch_size: {evolve_choice: [128, 64]}
steps: {evolve_range: [400, 4000], scale: log, step: 100}
epochs: 20
max_steps: 20000
checks: 20
optimizer:
  learning_rate: {evolve_range: [3e-3, 5e-2], scale: log}
  weight_decay: {evolve_range: [1e-3, 1], scale: log}
