defaults:
  - _self_
  - optimizer: rmsprop
  - data: soil
  - model: null  # article for data=soil, and auto for any other table
  - schedule: constant
  - engine: local
  - experiment: null

seed: 0

model: {}

# With model=auto, each `auto` follows the table's size. With any other, it is the value in brackets.
train:
  epochs: auto  # (1000)
  target_sse: auto  # (6.5e-4) stop below this SSE, in scaled units
  dtype: float64
  batch_size: auto  # (null: all rows in every step)
  clip_norm: null
  ema: auto  # (null)
  patience: auto  # (null)
  max_gradients: null

tracking:
  uri: null  # null: MLFLOW_TRACKING_URI, or else outputs/mlflow.db
  experiment: optimizers
  history_points: 1000
  reuse: true

report: true

compare:
  folds: 5
  repeats: 2
  trials: 32  # for each optimizer in each fold
  seeds: 5  # with which a fold's best trial is trained again
  inner_validation: 0.25  # the share of a fold's training rows that judges its trials
  alpha: 0.05
