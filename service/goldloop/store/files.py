"""Files in an fsspec store: a folder, or a bucket that many machines share."""

import json
import os
import re
import secrets
import shutil
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import IO, Any

import fsspec
import numpy as np
import numpy.typing as npt
import safetensors.numpy
from fsspec.implementations.local import LocalFileSystem

from goldloop.errors import Refusal, Unavailable
from goldloop.settings import Settings
from goldloop.store.cache import Cache

# The names that safetensors gives to kinds of number.
KINDS = {"U": "u", "I": "i", "F": "f"}
# Small files wait on the disk or the network, so several go at a time.
THREADS = 8
# What `Files.put` leaves when it is killed.
DRAFT = re.compile(r".*\.[0-9a-f]{8}")
S3_OPTIONS = {
    # Other processes write too, so no listing is remembered.
    "use_listings_cache": False,
    "skip_instance_cache": True,
    "default_block_size": 8 << 20,
    # s3fs tries again by itself. The two together would keep a request waiting for minutes.
    "config_kwargs": {"retries": {"mode": "standard", "total_max_attempts": 2}},
}


class StoreUnavailable(Unavailable, OSError):
    """A distant store did not answer, or refused."""


def open_files(settings: Settings) -> Files:
    url = settings.store_url
    is_s3 = url.startswith(("s3://", "s3a://"))
    try:
        system, root = fsspec.url_to_fs(url, **S3_OPTIONS if is_s3 else {})
    except (ImportError, ValueError) as error:
        extra = 'S3 needs the `s3` extra. Run `pip install ".[s3]"` in the clone.'
        cause = extra if is_s3 and isinstance(error, ImportError) else error
        raise Refusal(f"GOLDLOOP_STORE_URL: {cause}") from error
    if isinstance(system, LocalFileSystem):
        return Files(system, root)
    if not (root := root.rstrip("/")):
        raise Refusal("GOLDLOOP_STORE_URL names no bucket. Write it as s3://BUCKET/FOLDER.")
    return DistantFiles(system, root, Cache(settings.home / "cache", settings.cache_gb * 10**9))


class Files:
    """A store in a folder."""

    def __init__(self, system: fsspec.AbstractFileSystem, root: str) -> None:
        self._system, self._root = system, root

    def _full(self, path: str) -> str:
        if ".." in path.split("/"):
            raise Refusal(f"The path {path[:200]!r} leads outside the store.")
        return f"{self._root}/{path}"

    def _reaching(self, path: str) -> AbstractContextManager[str]:
        return nullcontext(self._full(path))

    def _on_disk(self, path: str) -> IO[bytes]:
        return self.open(path)

    def close(self) -> None:
        pass

    def put(self, path: str, source: IO[bytes]) -> None:
        """Half a file is never read, and the whole is on the disk before a row can name it."""
        target = Path(self._full(path))
        draft = Path(f"{target}.{secrets.token_hex(4)}")
        new_folders = [each for each in target.parents if not each.exists()]
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                shutil.copyfileobj(source, file)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
        for each in (target, *new_folders):
            _sync_folder(each.parent)

    def put_all(self, sources: Mapping[str, Path]) -> None:
        def put(path: str) -> None:
            with sources[path].open("rb") as file:
                self.put(path, file)

        with ThreadPoolExecutor(THREADS) as threads:
            list(threads.map(put, sources))

    def put_arrays(self, path: str, arrays: Mapping[str, npt.NDArray[Any]]) -> None:
        self.put(path, BytesIO(safetensors.numpy.save(dict(arrays))))

    def open(self, path: str) -> IO[bytes]:
        with self._reaching(path) as full:
            file: IO[bytes] = self._system.open(full, "rb")
        return file

    def download(self, path: str, target: Path) -> None:
        with self._reaching(path) as full:
            self._system.get_file(full, str(target))

    def exists(self, path: str) -> bool:
        with self._reaching(path) as full:
            return bool(self._system.exists(full))

    def read(self, path: str) -> bytes:
        with self._reaching(path) as full:
            return bytes(self._system.cat_file(full))

    def blocks(self, path: str) -> Iterator[bytes]:
        """The file is opened at once, so that a fault comes before a reply has begun."""

        def read() -> Iterator[bytes]:
            with self._reaching(path) as full, self._system.open(full, "rb") as file:
                yield b""
                yield from iter(partial(file.read, 1 << 20), b"")

        next(blocks := read())
        return blocks

    def size(self, path: str) -> int:
        with self._reaching(path) as full:
            return int(self._system.size(full))

    def arrays(self, path: str) -> dict[str, npt.NDArray[Any]]:
        with self._on_disk(path) as file:
            return safetensors.numpy.load(file.read())

    def mapped(self, path: str) -> dict[str, npt.NDArray[Any]]:
        """Like `arrays`, but only what is looked at is read from the disk."""
        with self._on_disk(path) as file:
            data = np.asarray(np.memmap(file, mode="r"))
        start = 8 + int.from_bytes(data[:8].tobytes(), "little")
        return {
            name: data[start:][slice(*each["data_offsets"])]
            .view(f"<{KINDS[each['dtype'][0]]}{int(each['dtype'][1:]) // 8}")
            .reshape(each["shape"])
            for name, each in json.loads(data[8:start].tobytes()).items()
        }

    def inside(self, folder: str, before: float | None = None) -> list[str]:
        """With `before`, only the files that were written earlier than that."""
        with self._reaching(folder) as full:
            return [
                path.removeprefix(f"{self._root}/")
                for path, about in self._system.find(full, detail=True).items()
                # Some tools and servers show a bucket's folders as empty objects.
                if path != full
                and not path.endswith("/")
                and (before is None or self._written(path, about) < before)
            ]

    def _written(self, path: str, about: Mapping[str, Any]) -> float:
        return float(about["mtime"])

    def remove(self, path: str) -> None:
        if self.exists(path):
            self._system.rm(self._full(path), recursive=True)


class DistantFiles(Files):
    """Arrays are read from this machine's copies. Images, uploads and the rest are not kept."""

    def __init__(self, system: fsspec.AbstractFileSystem, root: str, cache: Cache) -> None:
        super().__init__(system, root)
        self.cache = cache

    @contextmanager
    def _reaching(self, path: str, *, may_lack: bool = True) -> Iterator[str]:
        full = self._full(path)
        try:
            yield full
        except Exception as error:
            if isinstance(error, FileNotFoundError) and may_lack:
                raise
            raise StoreUnavailable(
                f"The store cannot be used: {str(error).rstrip('.') or repr(error)}. Check "
                "GOLDLOOP_STORE_URL and the AWS_* variables, and that the bucket exists."
            ) from error

    def _on_disk(self, path: str) -> IO[bytes]:
        """The store is asked each time, so a file that was replaced or deleted is never seen."""
        with self._reaching(path) as full:
            about = self._system.info(full)
            version = about.get("ETag") or self._system.ukey(full)
        return self.cache.open(f"{full} {version}", partial(self.download, path))

    def _written(self, path: str, about: Mapping[str, Any]) -> float:
        return float((about.get("LastModified") or self._system.modified(path)).timestamp())

    def close(self) -> None:
        self.cache.close()

    def put(self, path: str, source: IO[bytes]) -> None:
        """An object appears whole or not at all. A stream that broke off would appear cut short."""
        with self.cache.draft() as draft:
            with draft.open("wb") as file:
                shutil.copyfileobj(source, file)
            with self._reaching(path, may_lack=False) as full:
                self._system.put_file(str(draft), full)

    def remove(self, path: str) -> None:
        found = self.inside(path)
        with self._reaching(path) as full, suppress(FileNotFoundError):
            if not found:
                self._system.rm_file(full)
                return
            self._system.rm(list(map(self._full, found)))
            # s3fs does not report the objects that the server refused to delete.
            if set(found) & set(self.inside(path)):
                raise PermissionError("Its files cannot be deleted")


def _sync_folder(folder: Path) -> None:
    """Some network file systems refuse, and need none."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
