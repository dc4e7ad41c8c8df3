"""Print requirements from pyproject.toml: those of "build", of "run", or of an extra."""

import sys
import tomllib
from pathlib import Path

settings = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())
groups = settings["project"]["optional-dependencies"] | {
    "build": settings["build-system"]["requires"],
    "run": settings["project"]["dependencies"],
}


def expand(names):
    for requirement in (each for name in names for each in groups[name]):
        if requirement.startswith("pylinclf["):
            yield from expand(requirement.removeprefix("pylinclf[").rstrip("]").split(","))
        else:
            yield requirement


print(*expand(sys.argv[1:]), sep="\n")
