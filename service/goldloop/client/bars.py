"""Progress bars on standard error, for terminals and notebooks."""

import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

REDRAW_SECONDS = 0.1
CELLS = 24

# Takes the share that is done, or None if the whole is unknown, and words to show beside it.
Update = Callable[[float | None, str], None]


def is_watched() -> bool:
    if os.environ.get("GOLDLOOP_PROGRESS", "").lower() in ("0", "false", "no"):
        return False
    return sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)


@contextmanager
def bar(title: str, shown: bool | None = None) -> Iterator[Update]:
    """One line that is drawn over and then wiped, which a notebook needs no widget for."""
    shown = is_watched() if shown is None else shown
    title = "".join(filter(str.isprintable, title))
    began, due, widest = time.monotonic(), 0.0, 0

    def update(share: float | None, words: str) -> None:
        nonlocal due, widest
        if not shown or (now := time.monotonic()) < due:
            return
        meter = "" if share is None else f"[{'#' * int(share * CELLS):.<{CELLS}}] {share:4.0%}"
        line = "  ".join(filter(None, [meter, f"{now - began:.0f} s", title, words]))
        line = line[: shutil.get_terminal_size().columns - 1]
        due, widest = now + REDRAW_SECONDS, max(widest, len(line))
        print(f"\r{line:{widest}}", end="", file=sys.stderr, flush=True)

    try:
        yield update
    finally:
        if widest:
            print(f"\r{'':{widest}}\r", end="", file=sys.stderr, flush=True)
