"""Immutable files in an fsspec store."""

import secrets
import shutil
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import IO, Any

import fsspec
import numpy.typing as npt
import safetensors.numpy


class Files:
    def __init__(self, url: str) -> None:
        self._system, self._root = fsspec.url_to_fs(url)

    def _full(self, path: str) -> str:
        return f"{self._root}/{path}"

    def put(self, path: str, source: IO[bytes]) -> None:
        """Written under another name and then moved, so that half a file is never read."""
        draft = self._full(f"{path}.{secrets.token_hex(4)}")
        self._system.makedirs(draft.rpartition("/")[0], exist_ok=True)
        with self._system.open(draft, "wb") as target:
            shutil.copyfileobj(source, target)
        self._system.mv(draft, self._full(path))

    def download(self, path: str, target: Path) -> None:
        self._system.get_file(self._full(path), str(target))

    def put_arrays(self, path: str, arrays: Mapping[str, npt.NDArray[Any]]) -> None:
        self.put(path, BytesIO(safetensors.numpy.save(dict(arrays))))

    def exists(self, path: str) -> bool:
        return bool(self._system.exists(self._full(path)))

    def read(self, path: str) -> bytes:
        return bytes(self._system.cat_file(self._full(path)))

    def arrays(self, path: str) -> dict[str, npt.NDArray[Any]]:
        return safetensors.numpy.load(self.read(path))

    def remove(self, path: str) -> None:
        if self.exists(path):
            self._system.rm(self._full(path), recursive=True)
