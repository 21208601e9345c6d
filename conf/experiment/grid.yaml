# @package _global_
# The same three rules on one grid, so that none is favoured: 600 runs.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      optimizer: rmsprop,adamax,nadam
      optimizer.lr: 0.0003,0.001,0.003,0.01,0.03
      optimizer.decay: 0.9,0.999
      seed: range(20)
