"""Writes reference.json: the weights that other libraries reach on `reference_problem`.

    pip install torch jax optax pytorch-optimizer
    pip install --no-deps timm
    python tests/optimizers/make_reference.py

A `default` case gives the library only what it has no default for, so it checks our defaults
too. A `changed` case moves every setting, and lowers lr at each step. Nothing here imports
`pipeline`.
"""

import json
import sys
from functools import partial
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from types import ModuleType
from unittest.mock import patch

import jax
import numpy as np
import optax
import pytorch_optimizer
import torch
from optax import contrib
from reference_problem import START, STEPS, WIDTHS, gradient, lr_factor
from torch import optim

jax.config.update("jax_enable_x64", True)
torch.set_default_dtype(torch.float64)


def split(flat):
    """Each layer's `(out, in)` matrix and its bias."""
    parts = []
    for fan_in, out in pairwise(WIDTHS):
        layer, flat = flat[: out * (fan_in + 1)].reshape(out, -1), flat[out * (fan_in + 1) :]
        parts += [layer[:, :-1].copy(), layer[:, -1].copy()]
    return parts


def join(parts):
    return np.concatenate([np.c_[parts[at], parts[at + 1]].ravel() for at in (0, 2)])


def by_torch(make, *args, **settings):
    def run(scheduled):
        params = [torch.tensor(part, requires_grad=True) for part in split(START)]
        optimizer = make(params, *args, **settings)
        lr = optimizer.param_groups[0]["lr"]

        def weights():
            return join([param.detach().numpy() for param in params])

        def set_gradient(t):
            for param, part in zip(params, split(gradient(weights(), t)), strict=True):
                param.grad = torch.tensor(part)

        for t in range(1, STEPS + 1):
            optimizer.param_groups[0]["lr"] = lr * lr_factor(t, scheduled)
            set_gradient(t)
            # SOAP's QR step and SAM's norm would drop to float32.
            with (
                patch.object(torch, "float32", torch.float64),
                patch.object(torch.Tensor, "float", torch.Tensor.double),
            ):
                optimizer.step(partial(set_gradient, t))
        return weights()

    return run


def by_optax(make, lr=None, **settings):
    def run(scheduled):
        rate = (lambda count: lr * lr_factor(count + 1.0, scheduled)) if scheduled else lr
        optimizer = make(**settings) if lr is None else make(rate, **settings)
        # Optax stores a matrix as (in, out).
        params = [jax.numpy.array(part.T) for part in split(START)]
        state, update = optimizer.init(params), jax.jit(optimizer.update)
        if make is contrib.madgrad:  # The root of its int32 counter would be a float32.
            state = optax.tree.set(state, count=jax.numpy.int64(0))
        for t in range(1, STEPS + 1):
            flat = gradient(join([part.T for part in params]), t)
            change, state = update([part.T for part in split(flat)], state, params)
            params = optax.apply_updates(params, change)
        if make is contrib.schedule_free_adamw:
            params = contrib.schedule_free_eval_params(state, params)
        return join([part.T for part in params])

    return run


def lookahead(params, k=None, alpha=None, **settings):
    own = {"k": k, "alpha": alpha} if k else {}
    return pytorch_optimizer.Lookahead(optim.Adam(params, **settings), **own)


def cautious_adamw(params, **settings):
    """timm's AdamW has the authors' mask. timm's own start would import torchvision."""
    folder = Path(find_spec("timm").origin).parent / "optim"
    sys.modules["timm_optim"] = package = ModuleType("timm_optim")
    package.__path__ = [str(folder)]
    return import_module("timm_optim.adamw").AdamWLegacy(params, caution=True, **settings)


def muon(learning_rate, eps=1e-8, weight_decay=0.0, **settings):
    """Optax's Muon for the hidden layer and the biases, and its AdamW for the output matrix."""
    shared = {"learning_rate": learning_rate, "eps": eps, "weight_decay": weight_decay}
    parts = {
        "muon": contrib.muon(**shared, **settings),
        "adamw": optax.adamw(**shared, nesterov=True),
    }
    return optax.partition(parts, ["muon", "muon", "adamw", "muon"])


class ArticleNadam(optim.Adam):
    """PyTorch's Adam, given the gradient at the point that repeats its previous step."""

    def __init__(self, params, eps=1e-6, **settings):
        super().__init__(params, eps=eps, **settings)
        self.previous = [0] * len(params)

    @torch.no_grad()
    def step(self, closure):
        params = self.param_groups[0]["params"]
        before = [param.clone() for param in params]
        for param, previous in zip(params, self.previous, strict=True):
            param += previous
        closure()
        for param, value in zip(params, before, strict=True):
            param.copy_(value)
        super().step()
        self.previous = [param - value for param, value in zip(params, before, strict=True)]


def article_adamax(params, lr=0.001, betas=(0.9, 0.999), eps=1e-6):
    """PyTorch's Adamax without its ε, whose step is then shrunk from m/u to m/(u + ε)."""
    optimizer, before = optim.Adamax(params, lr, betas, eps=0.0), {}

    def shrink(*_):
        for param in params:
            u = optimizer.state[param]["exp_inf"]
            param.data = torch.lerp(before[param], param.data, u / (u + eps))

    optimizer.register_step_pre_hook(lambda *_: before.update({p: p.data.clone() for p in params}))
    optimizer.register_step_post_hook(shrink)
    return optimizer


# The same changed settings under our names, PyTorch's and Optax's.
LR, WD = {"lr": 0.03}, {"weight_decay": 0.1}
OURS = {"lr": 0.03, "momentum": 0.8, "decay": 0.95, "eps": 1e-3}
TORCH = {"lr": 0.03, "betas": (0.8, 0.95), "eps": 1e-3}
OPTAX = {"lr": 0.03, "b1": 0.8, "b2": 0.95, "eps": 1e-3}
HEAVY = {"lr": 0.03, "momentum": 0.8}
SQUARE = {"lr": 0.03, "decay": 0.95, "eps": 1e-3}

DEFAULT = {
    "rmsprop": by_optax(optax.rmsprop, 0.01, decay=0.9, eps=1e-6),
    "adamax": by_torch(article_adamax),
    "nadam": by_torch(ArticleNadam),
    "sgd": by_torch(optim.SGD),
    "momentum": by_torch(optim.SGD, momentum=0.9),
    "nesterov": by_torch(optim.SGD, momentum=0.9, nesterov=True),
    "adagrad": by_torch(optim.Adagrad),
    "adadelta": by_torch(optim.Adadelta),
    "adam": by_torch(optim.Adam),
    "adamw": by_torch(optim.AdamW),
    "amsgrad": by_torch(optim.Adam, amsgrad=True),
    "radam": by_torch(optim.RAdam),
    "rprop": by_torch(optim.Rprop),
    "nadam_dozat": by_torch(optim.NAdam),
    "adabelief": by_optax(optax.adabelief, 0.001),
    "yogi": by_optax(optax.yogi, 0.01),
    "lion": by_optax(optax.lion, 0.0001),
    "lamb": by_optax(optax.lamb, 0.001),
    "lars": by_optax(optax.lars, 1.0),
    "adan": by_torch(pytorch_optimizer.Adan),
    "novograd": by_optax(optax.novograd, 0.01),
    "signum": by_optax(optax.signum, 0.001),
    "ademamix": by_optax(contrib.ademamix, 0.001),
    "adopt": by_optax(contrib.adopt, 0.001),
    "madgrad": by_optax(contrib.madgrad, 0.01),
    "prodigy": by_optax(contrib.prodigy),
    "schedule_free_adamw": by_optax(contrib.schedule_free_adamw),
    "muon": by_optax(muon, 0.02),
    "soap": by_torch(pytorch_optimizer.SOAP),
    "shampoo": by_torch(pytorch_optimizer.Shampoo),
    "sam": by_torch(pytorch_optimizer.SAM, optim.SGD, momentum=0.9),
    "lookahead": by_torch(lookahead),
    "cautious_adamw": by_torch(cautious_adamw),
}

CHANGED = {
    "rmsprop": (SQUARE, by_optax(optax.rmsprop, **SQUARE)),
    "rmsprop/torch": (
        SQUARE | WD | {"torch_eps": True},
        by_torch(optim.RMSprop, lr=0.03, alpha=0.95, eps=1e-3, **WD),
    ),
    "adamax/torch": (OURS | WD | {"torch_eps": True}, by_torch(optim.Adamax, **TORCH, **WD)),
    "adamax": (OURS, by_torch(article_adamax, **TORCH)),
    "nadam": (OURS, by_torch(ArticleNadam, **TORCH)),
    "sgd": (LR | WD, by_torch(optim.SGD, **LR, **WD)),
    "momentum": (HEAVY | WD, by_torch(optim.SGD, **HEAVY, **WD)),
    "nesterov": (HEAVY | WD, by_torch(optim.SGD, nesterov=True, **HEAVY, **WD)),
    "adagrad": (LR | WD | {"eps": 1e-3}, by_torch(optim.Adagrad, eps=1e-3, **LR, **WD)),
    "adadelta": (SQUARE | WD, by_torch(optim.Adadelta, lr=0.03, rho=0.95, eps=1e-3, **WD)),
    "adam": (OURS | WD, by_torch(optim.Adam, **TORCH, **WD)),
    "adamw": (OURS | WD, by_torch(optim.AdamW, **TORCH, **WD)),
    "amsgrad": (OURS | WD, by_torch(optim.Adam, amsgrad=True, **TORCH, **WD)),
    "radam": (OURS | WD, by_torch(optim.RAdam, **TORCH, **WD)),
    "rprop": (
        LR | {"shrink": 0.4, "grow": 1.5, "min_step": 0.005, "max_step": 0.06},
        by_torch(optim.Rprop, etas=(0.4, 1.5), step_sizes=(0.005, 0.06), **LR),
    ),
    "nadam_dozat": (
        OURS | WD | {"momentum_decay": 0.1},
        by_torch(optim.NAdam, momentum_decay=0.1, **TORCH, **WD),
    ),
    "adabelief": (OURS | WD, by_optax(optax.adabelief, eps_root=1e-3, **OPTAX, **WD)),
    "yogi": (OURS | {"eps": 0.01}, by_optax(optax.yogi, **OPTAX | {"eps": 0.01})),
    "lion": (HEAVY | WD | {"decay": 0.95}, by_optax(optax.lion, b1=0.8, b2=0.95, **LR, **WD)),
    "lamb": (OURS | WD, by_optax(optax.lamb, **OPTAX, **WD)),
    "lars": (
        HEAVY | WD | {"trust": 0.5},
        by_optax(optax.lars, trust_coefficient=0.5, **HEAVY, **WD),
    ),
    "adan": (
        OURS | WD | {"change_momentum": 0.7},
        by_torch(pytorch_optimizer.Adan, **TORCH | {"betas": (0.8, 0.7, 0.95)}, **WD),
    ),
    # Optax weighs the gradient's change by 1 − b2 where the paper has b2. They meet at one half.
    "adan/optax": (
        OURS | {"change_momentum": 0.5},
        by_optax(optax.adan, **OPTAX | {"b2": 0.5}, b3=0.95, eps_root=0.0),
    ),
    "novograd": (OURS | WD, by_optax(optax.novograd, **OPTAX, **WD)),
    "signum": (HEAVY, by_optax(optax.signum, beta=0.8, **LR)),
    "ademamix": (
        OURS | WD | {"slow_momentum": 0.99, "alpha": 2.0},
        by_optax(contrib.ademamix, b3=0.99, alpha=2.0, **OPTAX, **WD),
    ),
    "ademamix/warmup": (
        OURS | {"slow_momentum": 0.99, "warmup_steps": 15},
        by_torch(
            pytorch_optimizer.AdEMAMix, **TORCH | {"betas": (0.8, 0.95, 0.99)}, t_alpha_beta3=15
        ),
    ),
    "adopt": (OURS | {"eps": 0.2}, by_optax(contrib.adopt, **OPTAX | {"eps": 0.2})),
    "madgrad": (HEAVY | WD | {"eps": 1e-3}, by_optax(contrib.madgrad, eps=1e-3, **HEAVY, **WD)),
    "prodigy": (
        OURS | WD | {"lr": 2.0, "first_distance": 0.01},
        by_optax(contrib.prodigy, 2.0, betas=(0.8, 0.95), eps=1e-3, estim_lr0=0.01, **WD),
    ),
    "schedule_free_adamw": (OURS | WD, by_optax(contrib.schedule_free_adamw, **OPTAX, **WD)),
    "muon": (
        HEAVY | WD | {"eps": 1e-3, "iterations": 3},
        by_optax(muon, beta=0.8, eps=1e-3, ns_steps=3, **LR, **WD),
    ),
    "muon/output": (
        LR | WD | {"orthogonal_output": True},
        by_optax(contrib.muon, **LR, **WD),
    ),
    "soap": (
        OURS | WD | {"decay": 0.7, "every": 3},
        by_torch(
            pytorch_optimizer.SOAP, **TORCH | {"betas": (0.8, 0.7)}, precondition_frequency=3, **WD
        ),
    ),
    "shampoo": (
        LR | WD | {"eps": 1e-3},
        by_torch(pytorch_optimizer.Shampoo, matrix_eps=1e-3, **LR, **WD),
    ),
    "sam": (
        HEAVY | WD | {"radius": 0.2},
        by_torch(pytorch_optimizer.SAM, optim.SGD, rho=0.2, **HEAVY, **WD),
    ),
    "lookahead": (
        OURS | WD | {"every": 3, "alpha": 0.7},
        by_torch(lookahead, k=3, alpha=0.7, **TORCH, **WD),
    ),
    "cautious_adamw": (OURS | WD, by_torch(cautious_adamw, **TORCH, **WD)),
}


def case(settings, run, scheduled):
    # How far each weight moved: 12 digits of it are well inside the tests' tolerance.
    moved = [float(f"{value:.12g}") for value in run(scheduled) - START]
    return {"settings": settings, "scheduled": scheduled, "moved": moved}


if __name__ == "__main__":
    cases = {f"{name}/default": case({}, run, False) for name, run in DEFAULT.items()}
    for name, (settings, run) in CHANGED.items():
        # PyTorch's Rprop reads lr only once.
        cases[f"{name}/changed"] = case(settings, run, scheduled=name != "rprop")
    made_with = {name: version(name) for name in ("torch", "optax", "pytorch_optimizer", "timm")}
    lines = ",\n".join(f'"{name}": {json.dumps(value)}' for name, value in cases.items())
    text = f'{{"made_with": {json.dumps(made_with)}, "cases": {{\n{lines}\n}}}}\n'
    Path(__file__).with_name("reference.json").write_text(text, encoding="utf-8")
