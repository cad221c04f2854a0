"""Worker processes that live and die with the command that started them."""

import signal
import subprocess
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

RESTART_SECONDS = 1.0
STOP_SECONDS = 5


def _start(queue: str) -> subprocess.Popen[bytes]:
    # A worker leaves when its standard input closes, which even a killed parent brings about.
    # In a process group of its own, it does not also get the terminal's Ctrl-C.
    command = [sys.executable, "-P", "-m", "goldloop", "worker", "--queue", queue, "--supervised"]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=sys.stderr, process_group=0)


def _stop(process: subprocess.Popen[bytes]) -> None:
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
            process = _start(queue)
            while not stopping.wait(RESTART_SECONDS) and process.poll() is None:
                pass
            _stop(process)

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
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        yield
