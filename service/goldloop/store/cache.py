"""This machine's copies of files in a distant store. Its processes share them."""

import hashlib
import os
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

# A copy is only used once the store has vouched for it, so that of a deleted file soon lies idle.
IDLE_SECONDS = 600
SWEEP_SECONDS = 60


class Cache:
    def __init__(self, folder: Path, most_bytes: int) -> None:
        self.folder, self.most_bytes = folder, most_bytes
        self._added = 0
        self._closed = threading.Event()
        self.sweep()
        threading.Thread(target=self._keep_sweeping, daemon=True).start()

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """A name for a file that lasts for the block. One that a killed process left is swept."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = self.folder / f"draft.{secrets.token_hex(8)}"
        try:
            yield path
        finally:
            path.unlink(missing_ok=True)

    def open(self, version: str, download: Callable[[Path], None]) -> IO[bytes]:
        """The file stays readable even if its copy is swept away meanwhile."""
        copy = self.folder / hashlib.sha256(version.encode()).hexdigest()
        with suppress(FileNotFoundError):
            os.utime(copy)
            return copy.open("rb")
        with self.draft() as draft:
            download(draft)
            file = draft.open("rb")
            # After a power cut, half a copy must not pass for the file.
            os.fsync(file.fileno())
            self._added += draft.stat().st_size
            draft.replace(copy)
        if self._added > self.most_bytes // 20:
            self.sweep()
        return file

    def sweep(self) -> None:
        """Remove idle copies, and those used longest ago until the rest are within the bound."""
        found, self._added = [], 0
        for path in self.folder.glob("*"):
            with suppress(FileNotFoundError):
                about = path.stat()
                found.append((about.st_mtime, about.st_size, path))
        held = 0
        for used, size, path in sorted(found, reverse=True):
            # A draft is in use, unless it lies idle.
            held += 0 if path.suffix else size
            if used < time.time() - IDLE_SECONDS or (held > self.most_bytes and not path.suffix):
                path.unlink(missing_ok=True)

    def close(self) -> None:
        self._closed.set()

    def _keep_sweeping(self) -> None:
        while not self._closed.wait(SWEEP_SECONDS):
            with suppress(OSError):
                self.sweep()
