# Ridge or logistic regression: no hidden layer, and no penalty on the intercept.
name: linear
hidden: []
activation: relu  # unused
output: linear
init: glorot
scaling: standard
label_noise: 0.0
loss: mse
l2: auto  # 1 / rows
