"""Which threads serve a request, so that annotators wait neither for pages nor for the model."""

import threading
from collections import deque
from typing import Any

from waitress.task import ThreadedTaskDispatcher

from goldloop.labelling import desk

THREADS = 8
# How their addresses end.
PREDICTING = ("/predict", "/stream")
LABELLING = ("/assignments", "/answer")
# Other connections wait no longer than this for a party that is held up.
PATIENCE_SECONDS = 0.25


class _Party:
    """Annotators' requests that arrived together, as one task."""

    def __init__(self, channels: list[Any]) -> None:
        self.channels, self.served = channels, threading.Event()

    def service(self) -> None:
        try:
            desk.together(each.service for each in self.channels)
        finally:
            self.served.set()


def _lane() -> ThreadedTaskDispatcher:
    (lane := ThreadedTaskDispatcher()).set_thread_count(THREADS)
    return lane


class Lanes(ThreadedTaskDispatcher):
    def __init__(self) -> None:
        super().__init__()
        self.set_thread_count(THREADS)
        self.predicting, self.labelling = _lane(), _lane()
        self.arrived: deque[Any] = deque()

    def add_task(self, task: Any) -> None:
        request = task.requests[0]
        path = getattr(request, "path", "")
        if path.endswith(PREDICTING):
            self.predicting.add_task(task)
        elif not path.endswith(LABELLING):
            super().add_task(task)
        # A receipt is written by its own request's transaction.
        elif "IDEMPOTENCY_KEY" in request.headers:
            self.labelling.add_task(task)
        else:
            self.arrived.append(task)

    def serve_party(self) -> None:
        """Call it after each look at the connections, which meanwhile gather the next party.

        It waits, since two threads that take turns at the interpreter are slower than one.
        """
        if channels := [self.arrived.popleft() for _ in range(len(self.arrived))]:
            party: Any = _Party(channels)
            self.labelling.add_task(party)
            party.served.wait(PATIENCE_SECONDS)
