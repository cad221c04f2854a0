"""Rewrite the requirements files from what this environment has installed."""

import tomllib
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parent.parent
# torch pins its own GPU libraries, which exist only for Linux.
LEFT_TO_TORCH = ("nvidia", "cuda", "triton")
# Its folder would be modAL's on a Mac's disk, which ignores case.
MARKERS = {"modal": "; sys_platform != 'darwin'"}


def closure(requirements):
    pins, seen, todo = set(), set(), [Requirement(each) for each in requirements]
    while todo:
        wanted = todo.pop()
        name = canonicalize_name(wanted.name)
        if (key := (name, *sorted(wanted.extras))) in seen or name.startswith(LEFT_TO_TORCH):
            continue
        seen.add(key)
        installed = distribution(name)
        pins.add(f"{name}=={installed.version.partition('+')[0]}{MARKERS.get(name, '')}")
        for each in map(Requirement, installed.requires or ()):
            extras = ("", *wanted.extras)
            if not each.marker or any(each.marker.evaluate({"extra": e}) for e in extras):
                todo.append(each)
    return pins


def write(name, pins):
    (ROOT / name).write_text("\n".join(["# Written by scripts/pin.py.", *sorted(pins), ""]))


project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
running = closure(project["dependencies"])
extras = [each for extra in project["optional-dependencies"].values() for each in extra]
write("requirements.txt", running)
write("requirements-dev.txt", closure(extras) - running)
