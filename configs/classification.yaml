# Networks that predict class probabilities from a table; `evolve fit` uses it.
evolve:
  model: mlp
data: {train: null, target: null}
input_layer:
  units: {evolve_range: [32, 128], scale: log, step: 16}
  activation: {evolve_choice: [mish, sin, tanh, relu]}
  dropout: {evolve_choice: [0.0, {evolve_range: [0.05, 0.5], scale: log}], default: 0.2}
  gain: {evolve_range: [0.5, 8], scale: log, default: 1}
  start: {evolve_choice: [single, dense]}
layers:
  evolve_list:
    units: {evolve_range: [32, 128], scale: log, step: 16}
    activation: {evolve_choice: [silu, mish, relu]}
    dropout: {evolve_choice: [0.0, {evolve_range: [0.05, 0.5], scale: log}]}
  length: [0, 2]
batch_size: {evolve_choice: [128, 64]}
steps: {evolve_range: [200, 3000], scale: log, step: 100}
epochs: 10
max_steps: 20000
checks: 20
optimizer:
  learning_rate: {evolve_range: [1e-3, 3e-2], scale: log}
  weight_decay: {evolve_range: [1e-3, 3], scale: log}
