# @package _global_
# For `compare`: six networks of different kinds. It needs the `torch` extra. See docs/league.md.
compare:
  folds: 5
  repeats: 1
  trials: 4
  seeds: 1

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      problem: cnn_mnist1d,transformer_mnist1d,gru_mnist1d,cnn_digits,resnet_letter,deep_concrete
