# Two bands of x with a gap between them: epistemic uncertainty should grow outside the bands.
evolve:
  model: mlp
data: {synthetic: two_bands}
input_layer:
  units: {evolve_range: [16, 64], step: 16}
  activation: {evolve_choice: [sin, tanh]}
  gain: {evolve_range: [1, 16], scale: log}
layers:
  evolve_list:
    units: {evolve_range: [16, 64], step: 16}
    activation: {evolve_choice: [silu, relu, sigmoid, tanh, mish, gelu]}
    dropout: {evolve_choice: [0.0, {evolve_range: [0.01, 0.25], scale: log}]}
  length: [1, 3]
heads:
  kind: {evolve_choice: [shared, separate]}
  deviation: {evolve_list: {units: 16, activation: tanh}, length: [0, 1]}
deviation:
  floor: {evolve_range: [1e-3, 0.1], scale: log}
  scale: {evolve_range: [0.1, 1], scale: log}
  beta: {evolve_range: [0, 1]}
batch_size: {evolve_range: [32, 128], scale: log, step: 32}
steps: {evolve_range: [400, 1600], scale: log, step: 100}
optimizer:
  learning_rate: {evolve_range: [2e-3, 5e-2], scale: log}
  weight_decay: {evolve_range: [1e-4, 0.1], scale: log}
  beta2: {evolve_range: [0.9, 0.999], scale: reverse_log}
schedule:
  evolve_choice:
    - {kind: warmup_decay, warmup: {evolve_range: [0, 0.2]}}
    - kind: plateau
      factor: {evolve_range: [0.1, 0.7]}
      patience: {evolve_range: [1, 6], discrete: true}
