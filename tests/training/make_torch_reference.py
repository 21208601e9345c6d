"""Freezes what PyTorch computes for mini-batch runs: python tests/training/make_torch_reference.py

Only the start and the batch order are ours. Scaling, network, loss, clipping, schedule, optimizer
and moving average are PyTorch's own.
"""

import json
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.optim import lr_scheduler, swa_utils

HERE = Path(__file__).parent
EPOCHS, BATCH, SEED = 8, 16, 3
COMMON = f"model=mlp model.hidden=[6,5] train.epochs={EPOCHS} train.batch_size={BATCH} seed={SEED}"


def warm_cosine(optimizer):
    rise = lr_scheduler.LinearLR(optimizer, 1 / 3, 1, total_iters=2)
    fall = lr_scheduler.CosineAnnealingLR(optimizer, EPOCHS - 3, eta_min=0.001)
    return lr_scheduler.SequentialLR(optimizer, [rise, fall], [3])


CASES = {
    "optimizer=adam optimizer.lr=0.01 optimizer.weight_decay=0.01 model.activation=gelu "
    "schedule=cosine schedule.warmup=3 schedule.floor=0.1 train.clip_norm=0.5 train.ema=0.9": {
        "activation": nn.GELU,
        "optimizer": lambda p: torch.optim.Adam(p, 0.01, weight_decay=0.01),
        "schedule": warm_cosine,
        "clip": 0.5,
        "ema": 0.9,
    },
    "optimizer=nesterov optimizer.lr=0.02 schedule=step schedule.every=3": {
        "activation": nn.ReLU,
        "optimizer": lambda p: torch.optim.SGD(p, 0.02, 0.9, nesterov=True),
        "schedule": lambda o: lr_scheduler.StepLR(o, 3, 0.5),
    },
    "optimizer=sgd optimizer.lr=0.1 model.activation=sigmoid model.init=he "
    "schedule=exponential schedule.factor=0.8": {
        "activation": nn.Sigmoid,
        "optimizer": lambda p: torch.optim.SGD(p, 0.1),
        "schedule": lambda o: lr_scheduler.ExponentialLR(o, 0.8),
    },
    "optimizer=adagrad model.activation=tanh model.init=he "
    "schedule=inverse_time schedule.rate=0.5": {
        "activation": nn.Tanh,
        "optimizer": torch.optim.Adagrad,
        "schedule": lambda o: lr_scheduler.LambdaLR(o, lambda epoch: 2 / (2 + epoch)),
    },
}


def run(activation, optimizer, schedule, clip=None, ema=None):
    fit, test = (
        torch.tensor(
            np.loadtxt(HERE.parents[1] / f"data/soil/{name}.csv", delimiter=",", skiprows=1)
        )
        for name in ("train", "test")
    )
    spread, mean = torch.std_mean(fit, 0, correction=0)
    x, y = ((fit - mean) / spread).split([4, 1], 1)
    net = nn.Sequential(
        nn.Linear(4, 6), activation(), nn.Linear(6, 5), activation(), nn.Linear(5, 1)
    )
    net.double()
    start = np.random.RandomState(SEED)
    start.rand(len(x))  # The label noise is drawn first, even where it is 0.
    for layer in net[::2]:
        gain = nn.init.calculate_gain("relu") / layer.in_features**0.5
        layer.weight.data = torch.tensor(gain * start.randn(*layer.weight.shape))
        layer.bias.data.zero_()
    rule = optimizer(net.parameters())
    rates = schedule(rule)
    average = ema and swa_utils.AveragedModel(net, multi_avg_fn=swa_utils.get_ema_multi_avg_fn(ema))
    order, history = np.random.default_rng(SEED), []
    for _ in range(EPOCHS):
        history.append(nn.functional.mse_loss(net(x), y, reduction="sum").item())
        for batch in torch.tensor(order.permutation(len(x))).split(BATCH):
            rule.zero_grad()
            nn.functional.mse_loss(net(x[batch]), y[batch]).backward()
            if clip:
                nn.utils.clip_grad_norm_(net.parameters(), clip)
            rule.step()
            if ema:
                average.update_parameters(net)
        rates.step()
    predicted = (average if ema else net)(((test - mean) / spread)[:, :4]) * spread[4] + mean[4]
    return {"sse": history, "predicted": predicted.flatten().tolist()}


def classify():
    """Adam on all rows of `vehicle`, whose last column names one of four classes."""
    cells = np.loadtxt(HERE.parents[1] / "data/vehicle.csv", str, delimiter=",", skiprows=1)
    x = torch.tensor(cells[:, :-1].astype(float))
    x = (x - x.mean(0)) / x.std(0, correction=0)
    classes = torch.tensor(np.unique(cells[:, -1], return_inverse=True)[1])
    net = nn.Sequential(nn.Linear(18, 6), nn.ReLU(), nn.Linear(6, 4)).double()
    start = np.random.RandomState(SEED)
    start.rand(4, len(x))
    for layer in net[::2]:
        gain = nn.init.calculate_gain("relu") / layer.in_features**0.5
        layer.weight.data = torch.tensor(gain * start.randn(*layer.weight.shape))
        layer.bias.data.zero_()
    rule, order, history = torch.optim.Adam(net.parameters(), 0.01), np.random.default_rng(SEED), []
    for _ in range(EPOCHS):
        history.append(nn.functional.cross_entropy(net(x), classes).item())
        for batch in torch.tensor(order.permutation(len(x))).split(BATCH):
            rule.zero_grad()
            nn.functional.cross_entropy(net(x[batch]), classes[batch]).backward()
            rule.step()
    settings = f"{COMMON.replace('[6,5]', '6')} optimizer=adam optimizer.lr=0.01"
    return {"settings": settings, "loss": history, "first_rows": net(x[:5]).softmax(1).tolist()}


if __name__ == "__main__":
    path = HERE.parent / "fixtures" / "torch_classes.json"
    path.write_text(json.dumps(classify(), indent=1) + "\n", encoding="utf-8")
    frozen = {f"{COMMON} {overrides}": run(**case) for overrides, case in CASES.items()}
    path = HERE.parent / "fixtures" / "torch_mini_batch.json"
    path.write_text(json.dumps(frozen, indent=1) + "\n", encoding="utf-8")
