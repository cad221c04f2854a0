"""Immutable files in an fsspec store."""

import json
import secrets
import shutil
from collections.abc import Iterator, Mapping
from io import BytesIO
from pathlib import Path
from typing import IO, Any

import fsspec
import numpy as np
import numpy.typing as npt
import safetensors.numpy
from fsspec.implementations.local import LocalFileSystem

from goldloop.errors import Refusal

# The names that safetensors gives to kinds of number.
KINDS = {"U": "u", "I": "i", "F": "f"}


class Files:
    def __init__(self, url: str) -> None:
        self._system, self._root = fsspec.url_to_fs(url)

    def _full(self, path: str) -> str:
        if ".." in path.split("/"):
            raise Refusal(f"The path {path[:200]!r} leads outside the store.")
        return f"{self._root}/{path}"

    def put(self, path: str, source: IO[bytes]) -> None:
        """Written under another name and then moved, so that half a file is never read."""
        draft = self._full(f"{path}.{secrets.token_hex(4)}")
        self._system.makedirs(draft.rpartition("/")[0], exist_ok=True)
        with self._system.open(draft, "wb") as target:
            shutil.copyfileobj(source, target)
        self._system.mv(draft, self._full(path))

    def open(self, path: str) -> IO[bytes]:
        file: IO[bytes] = self._system.open(self._full(path), "rb")
        return file

    def download(self, path: str, target: Path) -> None:
        self._system.get_file(self._full(path), str(target))

    def put_arrays(self, path: str, arrays: Mapping[str, npt.NDArray[Any]]) -> None:
        self.put(path, BytesIO(safetensors.numpy.save(dict(arrays))))

    def exists(self, path: str) -> bool:
        return bool(self._system.exists(self._full(path)))

    def read(self, path: str) -> bytes:
        return bytes(self._system.cat_file(self._full(path)))

    def blocks(self, path: str) -> Iterator[bytes]:
        with self._system.open(self._full(path), "rb") as file:
            while block := file.read(1 << 20):
                yield block

    def arrays(self, path: str) -> dict[str, npt.NDArray[Any]]:
        return safetensors.numpy.load(self.read(path))

    def mapped(self, path: str) -> dict[str, npt.NDArray[Any]]:
        """Like `arrays`, but on a local disk only what is looked at is read."""
        if not isinstance(self._system, LocalFileSystem):
            return self.arrays(path)
        data = np.asarray(np.memmap(self._full(path), mode="r"))
        start = 8 + int.from_bytes(data[:8].tobytes(), "little")
        return {
            name: data[start:][slice(*each["data_offsets"])]
            .view(f"<{KINDS[each['dtype'][0]]}{int(each['dtype'][1:]) // 8}")
            .reshape(each["shape"])
            for name, each in json.loads(data[8:start].tobytes()).items()
        }

    def inside(self, folder: str, before: float | None = None) -> list[str]:
        """With `before`, only the files that were written earlier than that."""
        self._system.invalidate_cache(self._full(folder))
        return [
            path.removeprefix(f"{self._root}/")
            for path, about in self._system.find(self._full(folder), detail=True).items()
            if before is None or self._written(path, about) < before
        ]

    def _written(self, path: str, about: Mapping[str, Any]) -> float:
        """A folder's listing says it, and so does S3's. Any other store is asked."""
        if "mtime" in about and isinstance(self._system, LocalFileSystem):
            return float(about["mtime"])
        return float((about.get("LastModified") or self._system.modified(path)).timestamp())

    def remove(self, path: str) -> None:
        if self.exists(path):
            self._system.rm(self._full(path), recursive=True)
