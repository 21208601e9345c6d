import re
import shlex

import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser

from pipeline.errors import PipelineError
from pipeline.tables import DataSpec, Loader


@pytest.fixture
def write(tmp_path):
    """Write text or bytes to a file, and give its path."""

    def write(content, name="table.csv", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return str(path)

    return write


@pytest.fixture
def load():
    return lambda train, **settings: Loader().load(DataSpec("sample", str(train), **settings))


@pytest.fixture
def columns(load):
    """What training sees of a file: each used column's values, in file order."""

    def columns(path, **settings):
        source = load(path, **settings)
        rows = source._all.take(sorted([*source._rest, *source._test]))
        return {name: values.tolist() for name, values in rows.values.items()}

    return columns


@pytest.fixture
def message(load):
    def message(path, **settings):
        with pytest.raises(PipelineError) as error:
            load(path, **settings).dataset("minmax")
        return str(error.value)

    return message


@pytest.fixture
def advised():
    def advised(message):
        """The settings on a message's last line, as a shell and Hydra read them."""
        overrides = OverridesParser.create().parse_overrides(shlex.split(message.splitlines()[-1]))
        values = {item.key_or_group.removeprefix("data."): item.value() for item in overrides}
        return {name: tuple(v) if isinstance(v, list) else v for name, v in values.items()}

    return advised


@pytest.fixture
def choices(advised):
    def choices(message):
        """The settings that a message leaves to the user, by what it says of each."""
        questions = message.partition(" is right:")[2]
        lines = re.findall(r'^  ("data\.[^"]*"|data\.\S*)  +(.*)', questions, re.MULTILINE)
        return {effect: advised(setting) for setting, effect in lines}

    return choices
