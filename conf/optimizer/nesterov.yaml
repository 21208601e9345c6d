name: nesterov
