import threading

import pytest

from goldloop.errors import Refusal, Unavailable
from goldloop_workers.predictor import shelf
from goldloop_workers.predictor.shelf import Shelf, Wanted
from tests.support.services import eventually


class Loader:
    """A model is its round's number."""

    def __init__(self):
        self.loaded, self.failing, self.go = [], set(), threading.Event()
        self.go.set()
        self.shelf = Shelf(self.load)

    def load(self, wanted):
        self.go.wait()
        self.loaded.append(wanted.round)
        if wanted.round in self.failing:
            raise Refusal("Its encoder is gone.")
        return wanted.round

    def get(self, number, project=1, exact=False, wait=60):
        return self.shelf.get(Wanted(project, number, 1), exact=exact, wait=wait)


def test_the_old_model_answers_until_the_new_is_ready_and_then_the_shelf_rests(monkeypatch):
    monkeypatch.setattr(shelf, "REST", 1e12)
    loader = Loader()
    assert loader.get(1) == 1
    loader.go.clear()
    assert loader.get(2) == loader.get(3) == 1
    with pytest.raises(Unavailable, match="round 7 is being loaded"):
        loader.get(7, project=2, wait=0)
    loader.go.set()
    assert loader.get(7, project=2) == 7
    assert {loader.get(number) for number in range(3, 50)} == {2}
    assert loader.get(2, exact=True) == 2
    assert loader.get(5, exact=True) == 5
    assert loader.loaded == [1, 2, 7, 5]


def test_a_failure_is_told_or_covered_by_the_old_model_and_is_tried_again_later(monkeypatch):
    monkeypatch.setattr(shelf, "REST", 0)
    monkeypatch.setattr(shelf, "RETRY_SECONDS", 1e12)
    loader = Loader()
    loader.failing = {1, 3}
    for _ in range(2):
        with pytest.raises(Refusal, match="encoder is gone"):
            loader.get(1)
    assert loader.get(2) == loader.get(3) == 2
    eventually(lambda: loader.loaded == [1, 2, 3])
    assert loader.get(3) == 2
    loader.failing = set()
    monkeypatch.setattr(shelf, "RETRY_SECONDS", 0)
    eventually(lambda: loader.get(3) == 3)


def test_the_model_asked_for_longest_ago_makes_room():
    loader = Loader()
    for project in [1, *range(2, shelf.WARM_MODELS + 1), 1, 99, 1, 2]:
        loader.get(project, project)
    assert loader.loaded[shelf.WARM_MODELS :] == [99, 2]
