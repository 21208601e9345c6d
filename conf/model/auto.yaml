# The model for any table but the articles'. It also sets the training. See docs/training.md.
name: auto
hidden: auto  # two layers of 64
activation: relu
output: linear
init: glorot
scaling: standard
label_noise: 0.0
loss: mse
l2: auto  # 1 / rows
