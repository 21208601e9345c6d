name: novograd
