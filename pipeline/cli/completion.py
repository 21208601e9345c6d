"""Tab completion, behind Hydra's flag `-sc`.

Hydra's own cannot start a module, and does not know the settings in a rule's signature.
"""

import os
import re
from itertools import pairwise
from pathlib import Path

from pipeline.cli.arguments import COMMANDS
from pipeline.errors import PipelineError
from pipeline.text import SCRIPT, program

_COMPLETE = "complete -o nospace -o default -C '{program} -sc query={shell}' {name}"
SCRIPTS = {
    "install=bash": _COMPLETE,
    "install=zsh": f"autoload -U +X bashcompinit && bashcompinit; {_COMPLETE}",
    "install=fish": "complete -c {name} -a '(COMP_LINE=(commandline -cp) {program} -sc query=fish)'",  # noqa: E501
    "uninstall=bash": "complete -r {name}",
    "uninstall=zsh": "compdef -d {name}",
    "uninstall=fish": "complete -e -c {name}",
}


def complete(request: str) -> None:
    """Print a shell's script, or the candidates for the line that the shell is completing."""
    if request in SCRIPTS:
        shell, name = request.partition("=")[2], program().split()[0]
        print(SCRIPTS[request].format(program=program(), name=name, shell=shell))
        return
    if not request.startswith("query="):
        raise PipelineError(f"-sc takes one of {', '.join(SCRIPTS)}.")
    line = os.environ.get("COMP_LINE", "")
    line = line[: int(os.environ.get("COMP_POINT") or len(line))]
    if ours := re.search(rf"(?:-m +pipeline|{SCRIPT}) +(.*)", line):
        words = ours[1].split(" ")
        # Bash breaks words at `=`, so it replaces only what follows.
        start = words[-1].find("=") + 1 if request == "query=bash" else 0
        for candidate in _candidates(words):
            print(candidate[start:])


def _candidates(words: list[str]) -> list[str]:
    from pipeline.config import Reader

    *before, word = words
    flags = dict(pairwise(before))
    folder = flags.get("--config-dir") or flags.get("-cd")
    reader = Reader([], config_dir=Path(folder) if folder and Path(folder).is_dir() else None)
    key, equals, values = word.partition("=")
    if not equals:
        candidates = [f"{key}=" for key in sorted(reader.builder.known_keys())]
        candidates += [] if before else [f"{command} " for command in COMMANDS]
    elif reader.composer.is_group(key.lstrip("+")):
        start = word.removesuffix(values.rpartition(",")[2])
        candidates = [start + option for option in reader.composer.options(key.lstrip("+"))]
    else:
        candidates = []  # The shell then offers file names.
    return [candidate for candidate in candidates if candidate.startswith(word)]
