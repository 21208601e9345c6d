name: adadelta
