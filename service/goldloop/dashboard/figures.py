"""The dashboard's figures as flat tables, for spreadsheets and other people's dashboards."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from pydantic import BaseModel
from pydantic_core import to_jsonable_python
from sqlalchemy.orm import Session

from goldloop.crowd import team
from goldloop.dashboard import analysis, progress
from goldloop.dashboard.analysis import Diagnosis
from goldloop.errors import NotFound
from goldloop.formats.writing.to_csv import write_table
from goldloop.models import rounds
from goldloop.store.tables import Project

Rows = Iterable[BaseModel | Mapping[str, Any]]


class Request(NamedTuple):
    session: Session
    project: Project
    query: analysis.Query


def _progress(rows: Callable[[progress.Progress], Rows]) -> Callable[[Request], Rows]:
    return lambda given: rows(progress.report(given.session, given.project))


def _analysis(rows: Callable[[Diagnosis], Rows]) -> Callable[[Request], Rows]:
    return lambda given: rows(found) if (found := analysis.report(*given).findings) else ()


def _slices(found: Diagnosis) -> Rows:
    return ({"by": by, **dict(each)} for by, slices in found.slices.items() for each in slices)


def _worsened(found: Diagnosis) -> Rows:
    since = found.worsened
    groups = {"class": since.by_class, "grade": since.by_grade} if since else {}
    return ({"by": by, **dict(each)} for by, changes in groups.items() for each in changes)


TABLES: dict[str, Callable[[Request], Rows]] = {
    "summary": lambda given: [progress.summary(given.session, given.project)],
    "curve": _progress(lambda report: report.curve),
    "agreement": _progress(lambda report: report.agreement),
    "forecast": _progress(lambda report: report.forecast.curve if report.forecast else ()),
    "gains": _progress(lambda report: report.forecast.slices if report.forecast else ()),
    "test-sizes": _progress(lambda report: report.test_offers),
    "splits": _progress(lambda report: report.splits),
    "rounds": lambda given: rounds.recorded(given.session, given.project),
    "sources": lambda given: team.report(given.session, given.project).sources,
    "scores": _analysis(
        lambda found: [
            found.model_dump(
                include={"round", "micro", "macro_f1", "false_positives", "whole_pairs"}
            )
        ]
    ),
    "classes": _analysis(lambda found: found.classes),
    "slots": _analysis(lambda found: found.slots),
    "confusion": _analysis(lambda found: found.confusion),
    "calibration": _analysis(lambda found: found.calibration),
    "slices": _analysis(_slices),
    "worsened": _analysis(_worsened),
}


def _flat(value: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for name, part in value.items():
            yield from _flat(part, f"{prefix}.{name}" if prefix else name)
    else:
        yield prefix, value


def as_csv(name: str, given: Request) -> Iterator[bytes]:
    """A nested figure has a column for each of its parts, as in `recall.low`."""
    if name not in TABLES:
        raise NotFound(f"There is no table {name!r}. Choose from: {', '.join(TABLES)}.")
    rows = [dict(_flat(to_jsonable_python(row))) for row in TABLES[name](given)]
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    headings = [h for h in headings if not any(other.startswith(f"{h}.") for other in headings)]
    return write_table(headings, ([row.get(heading) for heading in headings] for row in rows))
