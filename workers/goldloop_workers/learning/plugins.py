"""Load strategies and heads by name. Code comes from installed entry points and nowhere else."""

from collections.abc import Callable
from functools import partial
from importlib.metadata import entry_points
from typing import Any

from goldloop.errors import Refusal
from goldloop.plugins import DEFAULT, HEADS, STRATEGIES, require
from goldloop_workers.learning.strategies import Strategy, random
from goldloop_workers.learning.strategies.herding import uncertainty_herding
from goldloop_workers.learning.strategies.selection import checked, without_near_copies


def find_strategy(name: str) -> Strategy:
    """The named strategy, held to the rules for every batch."""
    strategy = uncertainty_herding if name == DEFAULT else load(STRATEGIES, name)
    if strategy is random:  # A baseline has to stay an unbiased sample.
        return random
    return partial(without_near_copies, partial(checked, name, strategy))


def find_head(name: str) -> Callable[[], Any] | None:
    """What makes an unfitted scikit-learn classifier, or None for the built-in head."""
    return None if name == DEFAULT else load(HEADS, name)


def load(group: str, name: str) -> Callable[..., Any]:
    require(group, name)
    entry = entry_points(group=group)[name]
    try:
        loaded: Callable[..., Any] = entry.load()
    except Refusal:
        raise
    except Exception as error:  # Importing a plug-in runs its code, which may raise anything.
        raise Refusal(f"{name!r} could not be loaded from {entry.value}: {error}") from error
    return loaded
