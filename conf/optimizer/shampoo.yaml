name: shampoo
