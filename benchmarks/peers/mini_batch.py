"""One mini-batch run in PyTorch or scikit-learn: two ReLU layers, Adam, float64 or float32.

    python mini_batch.py torch:THREADS|sklearn:THREADS TABLE.csv WIDTH BATCH EPOCHS DTYPE

Trains on three quarters of the rows. Prints the seconds of the second of two fits, without imports.
"""

import sys
import time
import warnings

import numpy as np

library, threads = sys.argv[1].split(":")
path, width, batch, epochs, dtype = sys.argv[2], *map(int, sys.argv[3:6]), sys.argv[6]
table = np.loadtxt(path, delimiter=",", skiprows=1)
table = table[: len(table) * 3 // 4]
table = ((table - table.mean(0)) / table.std(0)).astype(dtype)
x, y = table[:, :-1].copy(), table[:, -1:].copy()


def fit_sklearn():
    from sklearn.neural_network import MLPRegressor
    from threadpoolctl import threadpool_limits

    with warnings.catch_warnings(action="ignore"), threadpool_limits(int(threads)):
        options = {"batch_size": batch, "max_iter": epochs, "n_iter_no_change": epochs}
        MLPRegressor(hidden_layer_sizes=(width, width), alpha=0, **options).fit(x, y.ravel())


def fit_torch():
    import torch
    from torch import nn

    torch.set_num_threads(int(threads))
    inputs, targets = torch.from_numpy(x), torch.from_numpy(y)
    hidden = nn.Linear(x.shape[1], width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
    net = nn.Sequential(*hidden, nn.Linear(width, 1)).to(inputs.dtype)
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
