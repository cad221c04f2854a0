"""The log, on standard error: a JSON object a line, or plain lines at a terminal.

Addresses and exceptions' messages quote secrets and items, so neither is ever written. A request
is known by its route, and an exception by its type and where it was raised.
"""

import json
import logging
import os
import re
import sys
import threading
import traceback
import warnings
from datetime import UTC, datetime
from typing import Any

from goldloop.errors import Refusal

LEVEL = "GOLDLOOP_LOG_LEVEL"
LEVELS = ("info", "warning", "error")
# Their messages are about a connection, a disk or the installation, and never about data.
_TELLING = re.compile(
    r"(psycopg|sqlite3)\.OperationalError|redis\.exceptions\.(Connection|Timeout)Error"
    r"|builtins\.(ImportError|MemoryError)"
)
_PASSWORD = re.compile(r"(?<=://)\S*@|(?<=password=)\S+")
_PATH = re.compile(r"(?<!\S)/.*")

log = logging.getLogger(__name__)


def start(process: str | None = None) -> None:
    """`process` names one that serves. A command logs only what goes wrong."""
    level = os.environ.get(LEVEL, "").strip().lower() or "warning"
    if level not in LEVELS:
        raise Refusal(f"{LEVEL} is one of {', '.join(LEVELS)}.")
    handler = logging.StreamHandler()
    handler.setFormatter(Lines(process or "command", plain=sys.stderr.isatty() or not process))
    logging.basicConfig(handlers=[handler], force=bool(process))
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    if not process:
        return
    for name in ("goldloop", "goldloop_workers"):
        logging.getLogger(name).setLevel(level.upper())
    # A record that cannot be formatted would be printed as it is.
    logging.raiseExceptions = False
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    warnings.showwarning = _warned  # type: ignore[assignment]
    sys.excepthook = lambda _, error, __: log.critical("The process failed", exc_info=error)
    threading.excepthook = lambda it: log.error("A thread failed", exc_info=it.exc_value)


def say_more() -> None:
    """Log jobs and requests, here and in the processes that this one starts."""
    os.environ[LEVEL] = os.environ.get(LEVEL) or "info"


def facts(**values: object) -> dict[str, Any]:
    """A record's `extra`. Give only numbers and our own words."""
    return {"facts": values}


def _warned(_: object, category: type[Warning], filename: str, lineno: int, *__: object) -> None:
    log.warning("%s at %s:%d", category.__name__, filename, lineno)


class Lines(logging.Formatter):
    def __init__(self, process: str, *, plain: bool) -> None:
        super().__init__()
        self.process, self.plain = process, plain

    def format(self, record: logging.LogRecord) -> str:
        moment, message = datetime.fromtimestamp(record.created, UTC), _message(record)
        known = {k: v for k, v in getattr(record, "facts", {}).items() if v is not None}
        trace = _trace(record.exc_info[1]) if record.exc_info and record.exc_info[1] else []
        if self.plain:
            words = [f"{moment.astimezone():%H:%M:%S}", record.levelname.lower(), message]
            words += [f"{name}={value}" for name, value in known.items()]
            return "\n  ".join([" ".join(words), *trace])
        line = {
            "time": moment.isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "process": self.process,
            "pid": record.process,
            "logger": record.name,
            "message": message,
        }
        return json.dumps(line | known | ({"trace": trace} if trace else {}), default=str)


def _message(record: logging.LogRecord) -> str:
    ours = record.name.startswith("goldloop")

    def told(value: object) -> object:
        if isinstance(value, BaseException):
            return _named(value)
        return value if ours or isinstance(value, int | float) else "…"

    text = str(told(record.msg) if isinstance(record.msg, BaseException) else record.msg)
    if record.args and isinstance(record.args, tuple):
        text %= tuple(map(told, record.args))
    # Libraries paste in tracebacks and requests' paths.
    return _PASSWORD.sub("…", text if ours else _PATH.sub("…", text.strip().partition("\n")[0]))


def _named(error: BaseException) -> str:
    error = getattr(error, "orig", None) or error
    kinds = (f"{each.__module__}.{each.__name__}" for each in type(error).__mro__)
    if any(map(_TELLING.fullmatch, kinds)):
        detail = _PASSWORD.sub("…", str(error).partition("\n")[0])
    else:
        detail = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else ""
    return f"{type(error).__name__}: {detail}" if detail else type(error).__name__


def _trace(last: BaseException) -> list[str]:
    """As Python prints it: the first cause comes first, and the innermost call last."""
    chain: list[BaseException] = []
    error: BaseException | None = last
    while error is not None and error not in chain:
        chain.insert(0, error)
        error = error.__cause__ or error.__context__
    lines = []
    for each in chain:
        for frame, number in traceback.walk_tb(each.__traceback__):
            lines.append(f"{frame.f_code.co_filename}:{number} in {frame.f_code.co_name}")
        lines.append(_named(each))
    return lines
