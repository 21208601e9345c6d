name: amsgrad
