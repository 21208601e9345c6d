# @package _global_
# For `compare`: every built-in optimizer on the suite. See docs/league.md.
defaults:
  - suite
  - _self_

hydra:
  sweeper:
    params:
      optimizer: glob(*)
