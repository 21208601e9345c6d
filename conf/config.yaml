defaults:
  - _self_
  - optimizer: rmsprop
  - data: soil
  - model: null  # article for data=soil, and auto for any other table
  - schedule: constant
  - engine: local
  - problem: null  # a data set with a model
  - experiment: null

seed: 0

model: {}

# With model=auto, each `auto` follows the table's size. With any other, it is the value in brackets.
train:
  epochs: auto  # (1000)
  target_sse: auto  # (6.5e-4) stop below this SSE, in scaled units
  dtype: auto  # (float64)
  batch_size: auto  # (null: all rows in every step)
  clip_norm: null
  ema: auto  # (null)
  patience: auto  # (null)
  max_gradients: null
  trace: false  # record the gradient's norm, the step's length and more, for each epoch

tracking:
  uri: null  # null: MLFLOW_TRACKING_URI, or else outputs/mlflow.db
  experiment: optimizers
  history_points: 1000
  reuse: true

report: true

# Each `auto` is the value in brackets, unless the network's counted cost calls for another.
compare:
  folds: auto  # (5)
  repeats: auto  # (2)
  trials: auto  # (16) settings that each entrant tries after a scan of rates; 0: untuned
  seeds: auto  # (1) with which the chosen setting is scored on each fold
  inner_validation: 0.15  # the share of a fold's rows on which the best epoch is chosen
  alpha: 0.05
  margin: 0.05  # an error this close to the best is equivalent
  target: null  # the training error at which speed is measured; null: set from untuned Adam
  baseline: null  # across several data sets, the entrant that gains are measured from; null: the first
  names: []  # what tables and figures call the entrants, in the order in which they are entered
