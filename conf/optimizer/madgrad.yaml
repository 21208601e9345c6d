name: madgrad
