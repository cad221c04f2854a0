"""Names of the installed strategies and heads. Only workers load the code behind them."""

from functools import cache
from importlib.metadata import entry_points

from goldloop.errors import Refusal

DEFAULT = "default"
STRATEGIES = "goldloop.strategies"
HEADS = "goldloop.heads"
SPAN_STRATEGIES = "goldloop.span_strategies"
SPAN_HEADS = "goldloop.span_heads"


@cache
def installed(group: str) -> list[str]:
    return [DEFAULT, *sorted(entry_points(group=group).names - {DEFAULT})]


def require(group: str, name: str) -> None:
    if name not in installed(group):
        kind = group.removeprefix("goldloop.").replace("_", " ")
        raise Refusal(f"{name!r} is not among the installed {kind}: {', '.join(installed(group))}.")
