"""A comparison as people write it: an Optuna study with pruning for each optimizer, all at once.

    python benchmarks/peers/optuna_pruning.py conf/model/cnn.py:Cnn train.csv test.csv EPOCHS TRIALS

The tables' last column holds classes 0, 1, .... It has one validation split and no folds, and
prints the test log loss of the trial that did best on the validation rows.
"""

import runpy
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import optuna
import torch
from torch.nn.functional import cross_entropy

BATCH, VALIDATION_SHARE, PATIENCE = 64, 0.15, 10
OPTIMIZERS = {
    "adam": partial(torch.optim.Adam, fused=True),
    "sgd": partial(torch.optim.SGD, fused=True),
    "rmsprop": torch.optim.RMSprop,
}


def read(path):
    table = np.loadtxt(path, np.float32, delimiter=",", skiprows=1)
    return torch.tensor(table[:, :-1]), torch.tensor(table[:, -1]).long()


def tune(optimizer_name):
    """The validation loss of the best trial, and its test loss."""
    torch.set_num_threads(1)
    file, name = sys.argv[1].rsplit(":", 1)
    (x, y), (test_x, test_y) = read(sys.argv[2]), read(sys.argv[3])
    x, test_x = ((each - x.mean(0)) / x.std(0) for each in (x, test_x))
    cut, make_network = round(len(x) * (1 - VALIDATION_SHARE)), runpy.run_path(file)[name]

    def objective(trial):
        torch.manual_seed(trial.number)
        network = make_network(tuple(x.shape[1:]), None, int(y.max()) + 1)
        rate = trial.suggest_float("lr", 1e-4, 1, log=True)
        optimizer = OPTIMIZERS[optimizer_name](network.parameters(), rate)
        best, best_epoch = np.inf, 0
        for epoch in range(int(sys.argv[4])):
            network.train()
            for rows in torch.randperm(cut).split(BATCH):
                optimizer.zero_grad()
                cross_entropy(network(x[rows]), y[rows]).backward()
                optimizer.step()
            network.eval()
            with torch.no_grad():
                loss = cross_entropy(network(x[cut:]), y[cut:]).item()
                if loss < best:
                    best, best_epoch = loss, epoch
                    trial.set_user_attr("test", cross_entropy(network(test_x), test_y).item())
            trial.report(loss, epoch)
            if trial.should_prune():
                raise optuna.TrialPruned
            if epoch - best_epoch >= PATIENCE:
                break
        return best

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    pruner = optuna.pruners.MedianPruner(n_warmup_steps=5)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0), pruner=pruner)
    study.optimize(objective, n_trials=int(sys.argv[5]))
    return study.best_value, study.best_trial.user_attrs["test"]


if __name__ == "__main__":
    with ProcessPoolExecutor(len(OPTIMIZERS)) as pool:
        print(min(pool.map(tune, OPTIMIZERS))[1])
