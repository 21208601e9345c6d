"""One mini-batch run in PyTorch or scikit-learn: two ReLU layers of 64, Adam, float64 or float32.

    python mini_batch.py torch|sklearn TABLE.csv BATCH EPOCHS DTYPE

Trains on three quarters of the rows. Prints the seconds of the second of two fits, without imports.
"""

import sys
import time
import warnings

import numpy as np

library, path, batch, epochs, dtype = *sys.argv[1:3], *map(int, sys.argv[3:5]), sys.argv[5]
table = np.loadtxt(path, delimiter=",", skiprows=1)
table = table[: len(table) * 3 // 4]
table = ((table - table.mean(0)) / table.std(0)).astype(dtype)
x, y = table[:, :-1].copy(), table[:, -1:].copy()


def fit_sklearn():
    from sklearn.neural_network import MLPRegressor

    with warnings.catch_warnings(action="ignore"):
        options = {"batch_size": batch, "max_iter": epochs, "n_iter_no_change": epochs}
        MLPRegressor(hidden_layer_sizes=(64, 64), alpha=0, **options).fit(x, y.ravel())


def fit_torch():
    import torch
    from torch import nn

    torch.set_num_threads(1)  # Faster than two at this size.
    inputs, targets = torch.from_numpy(x), torch.from_numpy(y)
    layers = nn.Linear(x.shape[1], 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 1)
    net = nn.Sequential(*layers).to(inputs.dtype)
    optimizer = torch.optim.Adam(net.parameters(), fused=True)
    for _ in range(epochs):
        for rows in torch.randperm(len(x)).split(batch):
            optimizer.zero_grad()
            nn.functional.mse_loss(net(inputs[rows]), targets[rows]).backward()
            optimizer.step()


for label in ("cold", "warm"):
    began = time.perf_counter()
    {"torch": fit_torch, "sklearn": fit_sklearn}[library]()
    print(f"{label} {time.perf_counter() - began:.3f}")
