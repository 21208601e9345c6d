# A network as it is usually set up in PyTorch.
name: mlp
hidden: 32
activation: relu
output: linear
init: auto  # He for relu and gelu, Glorot for tanh and sigmoid
scaling: standard
label_noise: 0.0
loss: mse
