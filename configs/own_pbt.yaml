# Population-based training of your own PyTorch loop; the code is in own_pbt.py.
evolve:
  function: evolve_configs.own_pbt:train
  direction: minimize
  strategy: pbt
  generations: 10
width: {evolve_choice: [32, 64]}
learning_rate: {evolve_range: [1e-4, 1e-1], scale: log}
weight_decay: {evolve_range: [1e-4, 1], scale: log}
steps: 100
