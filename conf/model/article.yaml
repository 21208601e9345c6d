# The network of the source articles. See docs/method.md.
name: article
hidden: 8
activation: tanh
output: tanh
init: article
scaling: minmax
label_noise: 0.03
loss: half_sse
