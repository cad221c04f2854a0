"""Temporary folders in the home. They may hold items, so those of killed processes are swept."""

import fcntl
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

LOCK = ".lock"


@contextmanager
def folder(home: Path) -> Iterator[Path]:
    """The lock beside it says that its process lives."""
    sweep(home)
    (root := home / "scratch").mkdir(mode=0o700, exist_ok=True)
    with NamedTemporaryFile(dir=root, suffix=LOCK) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        (path := Path(lock.name).with_suffix("")).mkdir()
        try:
            yield path
        finally:
            shutil.rmtree(path, ignore_errors=True)


def sweep(home: Path) -> None:
    for path in filter(Path.is_dir, home.glob("scratch/*")):
        with suppress(OSError), path.with_suffix(LOCK).open("r+b") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(path)
            path.with_suffix(LOCK).unlink()
