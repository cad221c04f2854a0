"""Immutable files in an fsspec store."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import fsspec
import numpy.typing as npt
import safetensors.numpy


class Files:
    """A file counts only once a SQL row points to it, so a half-written one is never read."""

    def __init__(self, url: str) -> None:
        self._system, self._root = fsspec.url_to_fs(url)

    def _full(self, path: str) -> str:
        return f"{self._root}/{path}"

    def _create(self, path: str) -> IO[bytes]:
        self._system.makedirs(self._full(path).rpartition("/")[0], exist_ok=True)
        file: IO[bytes] = self._system.open(self._full(path), "wb")
        return file

    def put(self, path: str, source: IO[bytes]) -> None:
        with self._create(path) as target:
            shutil.copyfileobj(source, target)

    def download(self, path: str, target: Path) -> None:
        self._system.get_file(self._full(path), str(target))

    def put_arrays(self, path: str, arrays: Mapping[str, npt.NDArray[Any]]) -> None:
        with self._create(path) as target:
            target.write(safetensors.numpy.save(dict(arrays)))

    def arrays(self, path: str) -> dict[str, npt.NDArray[Any]]:
        return safetensors.numpy.load(self._system.cat_file(self._full(path)))

    def remove(self, path: str) -> None:
        if self._system.exists(self._full(path)):
            self._system.rm(self._full(path), recursive=True)
