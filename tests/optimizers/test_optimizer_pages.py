"""The config files and the two pages say what the code does."""

import re
import runpy
import sys
from pathlib import Path
from typing import get_args

import pytest
import yaml

from pipeline.optimizers import RULES, check_optimizer
from pipeline.optimizers.catalogue import rows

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


def test_the_plug_in_example_passes_its_check(tmp_path, monkeypatch):
    rule, check = re.findall(r"```python\n(.*?)```", page("plugins.md"), re.DOTALL)
    (tmp_path / "my_rules.py").write_text(rule, encoding="utf-8")
    (tmp_path / "check.py").write_text(check, encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    check_optimizer("my_rules.py:my_rule")
    monkeypatch.syspath_prepend(tmp_path)
    try:
        runpy.run_path("check.py")
    finally:
        sys.modules.pop("my_rules", None)
