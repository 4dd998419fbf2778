# Classes of short texts, such as intents; `evolve fit` uses it for a table of texts.
evolve:
  model: text
data: {train: null, target: null}
features:
  words: {evolve_range: [1, 3], discrete: true, default: 2}
  characters: {evolve_choice: [{evolve_range: [3, 5], discrete: true, default: 4}, 0]}
  pairs: {evolve_choice: [3, 0, 6]}
  character_weight: {evolve_range: [0.5, 2], scale: log, default: 1}
  idf_power: {evolve_range: [0.3, 1.3], default: 1}
classifier:
  evolve_choice:
    - loss: softmax
      learning_rate: {evolve_range: [1, 12], scale: log, default: 3}
      damping: {evolve_range: [0.5, 8], scale: log, default: 1.5}
      epochs: {evolve_range: [3, 10], scale: log, discrete: true, default: 5}
      balance: {evolve_choice: [0, 0.5]}
    - loss: hinge
      learning_rate: {evolve_range: [0.1, 1], scale: log}
      damping: {evolve_range: [1, 8], scale: log}
