"""Processes that live and die with the command that started them."""

import gc
import signal
import subprocess
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

RESTART_SECONDS = 1.0
STOP_SECONDS = 5
# Python's own, which a command raises while it starts.
OBJECTS_BETWEEN_COLLECTIONS = 2_000


def settle() -> None:
    """For a long life, after the imports: collect garbage often, and never search them for it."""
    gc.freeze()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)


def start(arguments: Iterable[str], **options: Any) -> subprocess.Popen[bytes]:
    # It leaves when its standard input closes, which even a killed parent brings about.
    # In a process group of its own, it does not also get the terminal's Ctrl-C.
    command = [sys.executable, "-P", "-m", "goldloop", *arguments]
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=sys.stderr, process_group=0, **options
    )


def stop(process: subprocess.Popen[bytes]) -> None:
    with process:
        try:
            process.communicate(timeout=STOP_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()


@contextmanager
def workers_running(queues: Iterable[str]) -> Iterator[None]:
    """One process for each queue, started again whenever it dies."""
    stopping = threading.Event()

    def supervise(queue: str) -> None:
        while not stopping.is_set():
            process = start(["worker", "--queue", queue, "--supervised"])
            while not stopping.wait(RESTART_SECONDS) and process.poll() is None:
                pass
            stop(process)

    threads = [threading.Thread(target=supervise, args=(queue,)) for queue in queues]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stopping.set()
        for thread in threads:
            thread.join()


@contextmanager
def stop_on_terminate() -> Iterator[None]:
    """Let Ctrl-C and SIGTERM both end the block, as an ordinary exit."""
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        yield
