"""How templates write numbers and messages."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from markupsafe import Markup, escape

from goldloop.languages import translate
from goldloop.tasks import TASKS
from goldloop.values import from_micros
from goldloop.words import METRIC_TITLES, counted, money, number, with_currency


def significant(value: float) -> float:
    """An estimate has no use for more than three figures."""
    return float(f"{value:.3g}")


def percent(share: float) -> str:
    return f"{share:.1%}"


def first_line(text: str) -> str:
    return text.strip().partition("\n")[0]


def sentence(words: str) -> str:
    """Jinja's `capitalize` would turn F1 into f1."""
    return words[:1].upper() + words[1:]


def metric_title(metric: str) -> str:
    return METRIC_TITLES[metric]


def in_words(
    values: Sequence[Any], task: str, text: str = "", slots: Sequence[str] | None = None
) -> str:
    """Every right answer of the item with this text."""

    def describe(value: Any) -> str:
        said = TASKS[task].describe(value, text)
        return translate(said) if value == [] else said

    words = translate(" or ").join(map(describe, values))
    return f"{words} ({', '.join(slots)})" if slots else words


def with_code(message: str) -> Markup:
    """Messages are also read in terminals, so they put commands between backticks."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(message))))


FILTERS: dict[str, Callable[..., Any]] = {
    each.__name__: each
    for each in (
        number,
        significant,
        from_micros,
        with_currency,
        money,
        percent,
        counted,
        first_line,
        sentence,
        metric_title,
        in_words,
        with_code,
    )
}
