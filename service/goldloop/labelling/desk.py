"""Requests for work and answers that arrive together are served in one transaction.

They would wait for each other at the project's lock anyway. Together they share the lock, the
reads and the wait for the disk, so the busier a project is, the less each request costs.
"""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from goldloop import projects
from goldloop.crowd import sources
from goldloop.labelling import answers, assignments
from goldloop.labelling.answers import Given
from goldloop.labelling.assignments import Ask, Work
from goldloop.models import rounds
from goldloop.store import Store


@dataclass
class _Visit:
    wish: Ask | Given
    # A transaction has been tried for it, and has committed.
    tried: bool = False
    served: bool = False
    work: Work | None = None


@dataclass
class _Line:
    changed: threading.Condition = field(default_factory=threading.Condition)
    waiting: list[_Visit] = field(default_factory=list)
    busy: bool = False


_lines: WeakValueDictionary[tuple[Store, int], _Line] = WeakValueDictionary()


def visit(store: Store, project_id: int, wish: Ask | Given, *, alone: bool) -> Work | None:
    """Returns once it has committed, with the work if that was asked for."""
    mine = _Visit(wish)
    if not alone:
        _wait_in_line(store, project_id, mine)
    if not mine.served:
        _serve(store, project_id, [mine])
    return mine.work


def _wait_in_line(store: Store, project_id: int, mine: _Visit) -> None:
    """Whoever finds the desk free serves everyone who waits."""
    line = _lines.setdefault((store, project_id), _Line())
    with line.changed:
        line.waiting.append(mine)
        line.changed.wait_for(lambda: mine.tried or not line.busy)
        if mine.tried:
            return
        visits, line.waiting, line.busy = line.waiting, [], True
    try:
        _serve(store, project_id, visits)
    except Exception:
        # Nothing was changed. Each now goes alone, so that only the one at fault is refused.
        if len(visits) == 1:
            raise
    finally:
        with line.changed:
            for each in visits:
                each.tried = True
            line.busy = False
            line.changed.notify_all()


def _serve(store: Store, project_id: int, visits: Sequence[_Visit]) -> None:
    given = [each.wish for each in visits if isinstance(each.wish, Given)]
    asks = [each.wish for each in visits if isinstance(each.wish, Ask)]
    with store.write(synced=bool(given)) as session:
        project = projects.lock(session, project_id)
        people = sources.people(session, project, [each.wish.user_id for each in visits])
        if given:
            answers.submit(session, project, people, given)
        held = assignments.lease(session, project, people, asks) if asks else []
        rounds.keep_up(session, project)
        if given:
            sources.keep_up(session, project)
        works = iter(assignments.works_of(session, project, held))
    for each in visits:
        each.served, each.work = True, next(works) if isinstance(each.wish, Ask) else None
