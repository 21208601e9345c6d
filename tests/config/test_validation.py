"""Bad input gets one clear message, before anything is trained or written."""

import pytest
import yaml

import pipeline
from support import QUICK, ROOT, needs_module


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-m optimizer.lr=0.1,-1", "optimizer.lr must be above 0, not -1"),
        ("optimizer.decay=1", "below 1"),
        ("optimizer.lr=1e-3x", "must be a number"),
        ("optimizer.lr=nan", "must be a number"),
        ("optimizer.lr=", "must be a number"),
        ("optimizer=adamx", "Did you mean adam"),
        ("optimizer=glob(z*)", "matches nothing"),
        ("optimizer=sgd optimizer.decay=0.9", "does not apply to sgd"),
        ("optimizer.lrr=0.1", "Did you mean optimizer.lr?"),
        ("lr=0.1", "Did you mean optimizer.lr?"),
        ("+lr=0.1", "Did you mean optimizer.lr?"),
        ("++train.epoch=3", "Did you mean train.epochs?"),
        ("trian.epochs=3", "Did you mean train.epochs?"),
        ("train=3", "must be a group"),
        ("seed=1.5", "whole number"),
        ("seed=-1", "at least 0"),
        ("seed=range(0)", "matches nothing"),
        ("seed=interval(0,1)", "no fixed values"),
        ("seed=range(1000000000)", "the limit is 100,000"),
        ("seed=range(1000) train.epochs=range(1,1000)", "the limit is 100,000"),
        ("seed=(", "Cannot read seed=("),
        ("seed=${nothing}", "Cannot resolve seed"),
        ("~seed", "seed must be a whole number"),
        ("~data", "data must be a group"),
        ("model.hidden=1000000000", "at most 100,000"),
        ("model.hidden=[9000,9000]", "the limit is 20,000,000"),
        ("model.activation=swish", "one of tanh, relu"),
        ("report=maybe", "true or false"),
        ("report=true,false", "cannot be swept"),
        ("train.patience=5", "data.validation=0.2"),
        ("schedule.floor=0.1", "does not apply to constant"),
        ("data.train=absent.csv", "absent.csv"),
        ("data=mine.csv", "data.train=FILE"),
        ("optimizer=lbfgs train.batch_size=8", "needs all rows"),
        ("optimizer=levenberg_marquardt model.hidden=[200,200]", "handles up to"),
        ("engine=dask", "engine.address"),
        ("tracking.uri=mlruns", "not the address of a store"),
        ("--config-dir absent", "not a folder"),
        ("--verbose", "--help"),
        ("comapre", "Did you mean compare?"),
    ],
)
def test_is_refused(cli, project, arguments, message):
    finished = cli(*arguments.split())
    assert finished.code == 1
    assert message in finished.err
    assert not (project / "outputs" / "sweeps").exists()


def test_a_key_applies_where_it_exists(cli):
    finished = cli("optimizer=sgd,rmsprop", "-m", "optimizer.decay=0.9,0.99", *QUICK)
    assert "optimizer.decay does not apply to sgd" in finished.out
    assert pipeline.load_sweep().runs().optimizer.tolist() == ["rmsprop", "rmsprop", "sgd"]


def test_a_key_that_the_default_optimizer_lacks(cli):
    assert cli("optimizer=adamax,nadam", "optimizer.momentum=0.8", *QUICK).code == 0
    assert pipeline.load_sweep().runs()["optimizer.momentum"].tolist() == [0.8, 0.8]


@pytest.mark.parametrize(
    ("name", "text", "override", "message"),
    [
        ("optimizer/adam", "name: adam", "seed=0", "name of a built-in config"),
        ("data/mine", "train: a.csv\ntarget: no", "data=mine", "Put the word in quotes"),
        ("experiment/mine", "seed: 1", "experiment=mine", "@package _global_"),
        ("experiment/mine", "defaults: [override /model: mlp]", "experiment=mine", "@package"),
        ("data/mine", "train: [", "data=mine", "Cannot compose"),
    ],
)
def test_mistakes_in_a_users_config(cli, project, name, text, override, message):
    (path := project / "conf" / f"{name}.yaml").parent.mkdir(parents=True)
    path.write_text(text)
    assert message in cli("--config-dir", "conf", override).err


def test_cfg_shows_the_resolved_config(cli):
    config = yaml.safe_load(cli("optimizer=adamax", "seed=0,1", "--cfg", "job").out)
    assert config["optimizer"]["decay"] == 0.999
    assert config["swept"] == {"seed": [0, 1]}
    assert "sweeper" in yaml.safe_load(cli("--cfg", "hydra").out)["hydra"]


def test_help_is_ours(cli):
    finished = cli("--help")
    assert finished.code == 0
    assert "python -m pipeline -m optimizer=rmsprop,adamax,nadam" in finished.out
    assert "powered by Hydra" not in finished.out


@pytest.mark.parametrize(
    "option",
    [
        f"{path.parent.name}={path.stem}"
        for group in ("data", "model", "schedule", "experiment")
        for path in sorted((ROOT / "conf" / group).glob("*.yaml"))
    ],
)
def test_every_bundled_config_runs(cli, option):
    if "networks" in option or (ROOT / "conf" / f"{option.replace('=', '/')}.py").exists():
        needs_module("torch")
    one = ["optimizer=adam", "seed=0", "data.split_seed=0", "train.epochs=1", "report=false"]
    finished = cli(option, *one)
    assert finished.code == 0, finished.err
    errors = pipeline.load_sweep().runs().filter(regex="^test_(rmse|log_loss)$")
    assert errors.max(axis=1).gt(0).all()
