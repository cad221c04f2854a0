"""Requests for work and answers that arrive together are served in one transaction.

They would wait for each other at the project's lock anyway. Together they share the lock, the
reads and the wait for the disk, so the busier a project is, the less each request costs.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from greenlet import getcurrent, greenlet

from goldloop import projects
from goldloop.crowd import sources
from goldloop.labelling import answers, assignments
from goldloop.labelling.answers import Given
from goldloop.labelling.assignments import Ask, Work
from goldloop.models import rounds
from goldloop.store import Store, outages


@dataclass
class _Visit:
    wish: Ask | Given
    served: bool = False
    failure: Exception | None = None
    work: Work | None = None


class _Request(greenlet):
    """It pauses at the desk. Threads would spend a third of their time on taking turns."""


def visit(store: Store, project_id: int, wish: Ask | Given) -> Work | None:
    """Returns once it has committed, with the work if that was asked for."""
    mine = _Visit(wish)
    if isinstance(request := getcurrent(), _Request) and request.parent:
        request.parent.switch((store, project_id), mine)
    if mine.failure:
        raise mine.failure
    if not mine.served:
        _serve(store, project_id, [mine])
    return mine.work


def together(requests: Iterable[Callable[[], object]]) -> None:
    """Run each request as far as its `visit`, serve them project by project, and let them end."""
    lines: dict[tuple[Store, int], dict[_Request, _Visit]] = defaultdict(dict)
    for request in map(_Request, requests):
        reached = request.switch()
        if not request.dead:
            desk, visit = reached
            lines[desk][request] = visit
    for desk, line in lines.items():
        try:
            _serve(*desk, list(line.values()))
        except Exception as error:
            # Otherwise each now goes alone, so that only the one at fault is refused.
            if len(line) == 1 or outages.behind(error):
                for visit in line.values():
                    visit.failure = error
        for request in line:
            request.switch()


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
