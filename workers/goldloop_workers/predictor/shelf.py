"""The models that are loaded, and when each is replaced by a newer one."""

import logging
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

from goldloop.errors import Refusal, Unavailable

WARM_MODELS = 6
# After replacing a model, rest so many times as long as that took: at most a tenth of the time
# then goes into following rounds, however often they come.
REST = 9
RETRY_SECONDS = 10

log = logging.getLogger(__name__)


class Wanted(NamedTuple):
    project_id: int
    round: int
    # Of the classes, whose names a model reports.
    version: int


@dataclass
class _Place[Model]:
    wanted: Wanted
    loading: Future[Model]
    # What answers until that has succeeded.
    earlier: Model | None = None
    ended_at: float | None = None


class Shelf[Model]:
    """Loads one model at a time, and only when someone has asked for it."""

    def __init__(self, load: Callable[[Wanted], Model]) -> None:
        self._load = load
        # By project, and by round if that was given.
        self._places: OrderedDict[tuple[int, int | None], _Place[Model]] = OrderedDict()
        self._loader = ThreadPoolExecutor(1)
        self._lock = threading.Lock()
        self._rested_at = 0.0

    def get(self, wanted: Wanted, *, exact: bool, wait: float) -> Model:
        with self._lock:
            place = self._place(wanted, exact)
            loading, earlier = place.loading, place.earlier
        if earlier is not None and not exact:
            return earlier
        try:
            return loading.result(wait)
        except TimeoutError:
            raise Unavailable(
                f"The model of round {place.wanted.round} is being loaded. Try again in a moment."
            ) from None

    def _place(self, wanted: Wanted, exact: bool) -> _Place[Model]:
        key: tuple[int, int | None] = (wanted.project_id, None)
        latest = self._places.get(key)
        if exact and not (latest and latest.wanted == wanted):
            key = (wanted.project_id, wanted.round)
        if (place := self._places.get(key)) is None:
            place = self._begin(wanted, None)
        elif place.loading.done():
            now, failed = time.monotonic(), place.loading.exception() is not None
            earlier = place.earlier if failed else place.loading.result()
            retry = failed and now > (place.ended_at or now) + RETRY_SECONDS
            if (wanted > place.wanted or retry) and (earlier is None or now >= self._rested_at):
                place = self._begin(wanted, earlier)
        self._places[key] = place
        self._places.move_to_end(key)
        while len(self._places) > WARM_MODELS:
            self._places.popitem(last=False)
        return place

    def _begin(self, wanted: Wanted, earlier: Model | None) -> _Place[Model]:
        place = _Place(wanted, Future(), earlier)
        if earlier is not None:
            self._rested_at = float("inf")
        self._loader.submit(self._fill, place)
        return place

    def _fill(self, place: _Place[Model]) -> None:
        started, outcome = time.monotonic(), None
        try:
            model = self._load(place.wanted)
        except Exception as error:
            log.exception("Cannot load %s", place.wanted, exc_info=not isinstance(error, Refusal))
            outcome = error
        with self._lock:
            place.ended_at = now = time.monotonic()
            if place.earlier is not None:
                self._rested_at = now + REST * (now - started)
            if outcome is None:
                place.loading.set_result(model)
                place.earlier = None
            else:
                place.loading.set_exception(outcome)
