# Networks that predict a number and its uncertainty from a table; `evolve fit` uses it.
evolve:
  model: mlp
data: {train: null, target: null}
layers:
  evolve_list:
    units: {evolve_range: [16, 128], scale: log, step: 16, default: 64}
    activation: {evolve_choice: [relu, silu, gelu, mish, tanh, sigmoid]}
    dropout: {evolve_choice: [0.0, {evolve_range: [0.01, 0.3], scale: log}]}
  length: [1, 4]
  default: 3
heads:
  kind: {evolve_choice: [shared, separate]}
  deviation: {evolve_list: {units: 32}, length: [0, 1], default: 0}
deviation:
  floor: {evolve_range: [1e-4, 0.2], scale: log}
  scale: {evolve_range: [0.05, 1], scale: log}
  beta: {evolve_range: [0, 1]}
input_gain: {evolve_range: [0.5, 16], scale: log}
batch_size: {evolve_choice: [64, 32, 128]}
steps: {evolve_range: [500, 4000], scale: log, step: 100}
optimizer:
  learning_rate: {evolve_range: [1e-3, 5e-2], scale: log}
  weight_decay: {evolve_range: [1e-3, 1], scale: log}
  beta2: {evolve_range: [0.9, 0.999], scale: reverse_log}
