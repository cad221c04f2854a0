"""The code and libraries that the remote side gets."""

import hashlib
from functools import cache
from pathlib import Path

import goldloop
import goldloop_workers

LIBRARIES = (
    *("torch", "transformers", "safetensors", "huggingface_hub", "httpx"),
    *("numpy", "scipy", "scikit-learn", "pillow"),
)
# The readers of files stay behind, and with them the `__init__.py` of `formats`.
SOURCES = {
    goldloop: (
        *("__init__.py", "errors.py", "plugins.py", "stats.py", "words.py", "tasks/*.py"),
        *("formats/rows.py", "formats/fields/spans.py", "formats/fields/values.py"),
    ),
    goldloop_workers: ("__init__.py", "learning/**/*.py", "remote/*.py"),
}


def files() -> dict[Path, list[Path]]:
    """By their package's folder."""
    folders = {Path(package.__path__[0]).resolve(): it for package, it in SOURCES.items()}
    return {
        folder: sorted(path for pattern in patterns for path in folder.glob(pattern))
        for folder, patterns in folders.items()
    }


@cache
def fingerprint() -> str:
    """The same on both sides only if they run the same code."""
    code = b"".join(path.read_bytes() for paths in files().values() for path in paths)
    return hashlib.sha256(code).hexdigest()
