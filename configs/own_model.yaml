# Your own PyTorch training function, with an ensemble; the code is in own_model.py.
evolve:
  function: evolve_configs.own_model:train
  predict: evolve_configs.own_model:predict
  direction: minimize
layers:
  evolve_list: {evolve_range: [16, 64], scale: log, discrete: true}
  length: [1, 3]
activation: {evolve_choice: [Tanh, SiLU, ReLU]}
learning_rate: {evolve_range: [1e-3, 1e-1], scale: log, default: 1e-2}
steps: 300
