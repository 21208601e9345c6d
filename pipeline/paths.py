"""Where the bundled `conf/` and `data/` folders are, and where results go."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
OUTPUTS = Path("outputs")
BUNDLED = "bundled:"  # Starts the path of a file in `data/`.
ARTICLES_TABLE = f"{BUNDLED}soil/train.csv"


def bundled(folder: str) -> Path:
    """A wheel holds the folder inside the package; a checkout holds it beside the package."""
    inside = PACKAGE / folder
    return inside if inside.is_dir() else PACKAGE.parent / folder


def data_file(path: str) -> str:
    """The file that a `data.train` or `data.test` value stands for."""
    if path.startswith(BUNDLED):
        return str(bundled("data") / path.removeprefix(BUNDLED))
    return str(Path(path).expanduser()) if path.startswith("~") else path
