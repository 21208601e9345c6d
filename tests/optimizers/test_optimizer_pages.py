"""The config files and the two pages say what the code does."""

import re
from operator import attrgetter
from pathlib import Path
from typing import get_args

import pytest
import yaml

from pipeline.optimizers import RULES
from pipeline.optimizers.catalogue import describe, rows
from support import needs_module

ROOT = Path(__file__).parents[2]


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def section(title):
    return page("optimizers.md").split(f"## {title}\n")[1].split("\n## ")[0]


def test_the_table_is_the_catalogue():
    table = section("Rules and defaults").split("|---|---|---|\n")[1].split("\n\n")[0]
    expected = ["| `{name}` | `{settings}` | {source} |".format(**row) for row in rows()]
    assert table.splitlines() == expected
    assert len(expected) == 35


def test_every_rule_names_a_paper_and_what_it_is_checked_against():
    for row in rows():
        assert re.fullmatch(r"[A-Z][^()]+, \d{4}", row["source"])
        assert f"`{row['name']}`" in section("How the rules are checked")


def test_every_name_in_optax_exists():
    optax = needs_module("optax")
    names = re.findall(r"optax\.([\w.]*\w)", " ".join(describe(name).in_optax for name in RULES))
    assert len(names) > 30 and all(callable(attrgetter(name)(optax)) for name in names)


def test_the_command_shows_one_rule(cli):
    shown = cli("optimizers", "adamax").out
    parts = "u ← max(ρ·u, |g|)", "ρ is decay", "Kingma", "decay=0.999", "torch.optim.Adamax("
    assert [part for part in (*parts, "optax.adamax") if part not in shown] == []
    assert cli("optimizers", *RULES).out.count("PyTorch:") == len(RULES)
    assert "Did you mean adamax?" in cli("optimizers", "adamx").err


def test_a_report_has_the_equations_of_its_own_rules(cli, project):
    rule = 'def adam(w, step):\n    "w ← w − g/<b>"\n    return w - step.grad(w) / 99\n'
    (project / "mine.py").write_text(rule, encoding="utf-8")
    cli("-m", "optimizer=adagrad,mine.py", "train.epochs=3", "engine.workers=1")
    [report] = project.glob("outputs/sweeps/*/report.html")
    text = report.read_text(encoding="utf-8")
    assert "s ← s + g²" in text and "w ← w − g/&lt;b&gt;" in text and "m̂" not in text
    assert "soil are a stand-in" in text


def test_the_page_lists_every_limit():
    for name, rule in RULES.items():
        line = "".join(re.findall(rf"^\| `{name}` .*", section("Limits"), re.MULTILINE))
        assert ("All rows" in line) == bool(rule.limit("full_batch"))
        sizes = [rule.limit(limit) for limit in ("max_weights", "max_width")]
        assert re.findall(r"\d[\d,]*", line) == [f"{size:,}" for size in sizes if size]


def test_every_rule_has_a_config():
    assert {file.stem for file in (ROOT / "conf" / "optimizer").iterdir()} == RULES.keys()


@pytest.mark.parametrize("name", RULES)
def test_search_ranges_and_defaults_are_allowed_values(name):
    rule, file = RULES[name], ROOT / "conf" / "optimizer" / f"{name}.yaml"
    config = yaml.safe_load(file.read_text(encoding="utf-8"))
    search = config.pop("search", {})
    assert config == {"name": name}
    assert search.keys().isdisjoint({"lr", "momentum", "decay"})  # All rules share those ranges.
    for setting, (low, high) in search.items():
        allowed = get_args(rule.setting_type(setting))[1]
        assert low in allowed and high in allowed
        assert low <= rule.defaults[setting] <= high
    for setting, default in rule.defaults.items():
        if not isinstance(default, bool):
            assert default in get_args(rule.setting_type(setting))[1]
