"""Our expansion against Hydra's own sweeper and composition."""

import pytest
from hydra import compose, initialize_config_dir
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import given, settings
from hypothesis import strategies as st
from omegaconf import OmegaConf

import pipeline
from pipeline.config import Reader
from pipeline.config.expansion import quote_value
from support import FIXTURES, QUICK, ROOT, numbers

CONFIGS = FIXTURES / "conf"
OVERRIDES = [
    "optimizer=adam,sgd",
    "optimizer=glob(*max)",
    "model=mlp",
    "model=choice(mlp,article)",
    "data=glob(soil*,exclude=*full)",
    "schedule=cosine",
    "experiment=overlay",
    "seed=range(1,4,2)",
    "seed=sort(3,1)",
    "++optimizer.lr=range(0.1,0.25,0.1)",
    "+optimizer.eps=1e-7",
    "++model.hidden=[4,4],7",
    "train={epochs:5,dtype:float32}",
    "train.batch_size=${train.epochs}",
    "train.target_sse=int(2.5)",
    "~train.dtype",
    "++data.target='Ti'",
    "tracking.uri=null",
    "report=false",
]


def by_hydra(overrides):
    with initialize_config_dir(str(ROOT / "conf"), version_base="1.3"):
        parser = OverridesParser.create(config_loader=GlobalHydra.instance().config_loader())
        [jobs] = BasicSweeper.split_arguments(parser.parse_overrides(overrides), None)
        more = f"hydra.searchpath=['file://{CONFIGS}']"
        return [OmegaConf.to_container(compose("config", [*job, more])) for job in jobs]


@settings(max_examples=25)
@given(st.lists(st.sampled_from(OVERRIDES), unique=True, max_size=5))
def test_gives_the_same_configs_as_hydra(overrides):
    reader = Reader(overrides, config_dir=CONFIGS)
    assert [job.config for job in reader.expansion] == by_hydra(overrides)


@pytest.mark.parametrize("launcher", ["basic", "joblib"])
def test_stock_launchers_give_the_same_runs(cli, launcher):
    sweep = ["optimizer=sgd,nadam", "optimizer.decay=0.9,0.99", *QUICK]
    stock = ["hydra/sweeper=basic", f"hydra/launcher={launcher}"]
    finished = cli("-m", *sweep, *stock)
    assert finished.code == 0, finished.err
    by_stock = pipeline.load_sweep()
    assert (by_stock.folder / "hydra" / "3").is_dir()
    assert numbers(by_stock) == numbers(pipeline.run_sweep(*sweep, "tracking.reuse=false"))


def test_an_experiment_sweeps_and_the_command_line_refines_it():
    runs = Reader(["experiment=grid", "seed=7"], multirun=False).request().runs
    assert len(runs) == 30
    assert {spec.seed for spec in runs} == {7}


def test_sweeper_params_apply_only_to_a_multirun():
    overrides = ["+hydra.sweeper.params.seed='0,1,2'"]
    assert len(Reader(overrides, multirun=True).request().runs) == 3
    assert len(Reader(overrides, multirun=False).request().runs) == 1


def test_an_interpolation_sees_a_rules_default():
    [spec] = Reader(["optimizer=adamax", "optimizer.eps=${optimizer.lr}"]).request().runs
    assert dict(spec.optimizer.settings)["eps"] == 0.001


@pytest.mark.parametrize(
    "name",
    [
        "钛",
        "é",
        "a=b",
        "Ti (mg/kg)",
        "Ti[ppm]",
        "no",
        "007",
        "1e3",
        "true",
        "5' end",
        "$x_1$",
        "a\\",
    ],
)
def test_names_work_as_typed(name):
    [spec] = Reader([f"data.target={name}", f"data.ignore=[{name},b]"]).request().runs
    assert (spec.data.target, spec.data.ignore) == ((name,), (name, "b"))


@pytest.mark.parametrize(
    "path", ["~/土壤.csv", r"C:\data\new (1).csv", "[2026] a=b.csv", "d'or.csv"]
)
def test_paths_work_as_typed(path):
    [spec] = Reader([f"data.train={path}"]).request().runs
    assert (spec.data.train, spec.data.test) == (path, None)


def test_a_comma_sweeps_unless_it_is_quoted_or_names_a_file(project):
    assert quote_value("data.train", "a,b.csv") == "'a','b.csv'"
    (project / "a,b.csv").touch()
    assert quote_value("data.train", "a,b.csv") == "'a,b.csv'"
    [spec] = Reader(["data.features=['Ti, total',Co]"]).request().runs
    assert spec.data.features == ("Ti, total", "Co")


def test_each_run_knows_the_overrides_that_select_it():
    sweep = ["optimizer=sgd,adam", "optimizer.decay=0.9,0.99", "data.features=['a, b',c],钛"]
    for spec, overrides in Reader(sweep).request().runs.items():
        assert list(Reader(overrides).request().runs) == [spec]
