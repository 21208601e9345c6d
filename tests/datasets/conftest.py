import pytest

from pipeline.datasets import DataSpec, Loader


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
