"""Pairs of classes that the model confuses. Test has no say in them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any

from pydantic import Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from goldloop import jobs, projects
from goldloop.dashboard import analysis, breakdown, evaluation
from goldloop.errors import Conflict, Refusal
from goldloop.models import rounds
from goldloop.pool import items
from goldloop.pool.items import ItemView, view
from goldloop.scheme import classes
from goldloop.store.states import ItemState, Split
from goldloop.store.tables import Item, Job, Project, Round
from goldloop.tasks import TASKS, Value
from goldloop.tasks.marks import class_id, pack
from goldloop.tasks.tally import Tally, Truth
from goldloop.values import Input, Name, View

MOST_KEPT = 200
EXAMPLES = 20
SEARCHED_JOBS = 10
# Challenge is left out too: it is made of boundaries, and would only confirm them.
SPLITS = (Split.VAL, Split.DIAG)


class Query(Input):
    count: Annotated[int, Field(ge=1, le=MOST_KEPT)] = 20


class Side(View):
    name: str
    items: int
    """Labelled with it."""
    mistaken: int
    """How many of them the model gave the other class."""
    examples: list[ItemView]


class Boundary(View):
    sides: tuple[Side, Side]
    mistakes: int


class Boundaries(View):
    round: int | None
    boundaries: list[Boundary]


class Probe(Input):
    classes: Annotated[list[Name], Field(min_length=2, max_length=2)]
    size: Annotated[int, Field(ge=2, le=projects.MAX_BATCH)] = 40
    challenge: bool = False
    """Move the items to the Challenge split, where they are labelled but never learned from."""


def _confusions(
    scheme: classes.Scheme, item_ids: Sequence[int], pairs: Iterable[tuple[Value, Value]]
) -> dict[tuple[int, int], list[int]]:
    task, wrong = TASKS[scheme.task], {}
    for item_id, (true, guess) in zip(item_ids, pairs, strict=True):
        if true != guess:
            wrong[item_id] = evaluation.reported(scheme, true), evaluation.reported(scheme, guess)
    truth = Truth(task, [[true] for true, _ in wrong.values()])
    return _swaps(truth.tally(pack(task, (guess for _, guess in wrong.values()))), list(wrong))


def _swaps(tally: Tally, item_ids: Sequence[int]) -> dict[tuple[int, int], list[int]]:
    return {
        (true, guess): list(dict.fromkeys(item_ids[place] for place in places))
        for (true, guess), places in breakdown.confusions(tally).items()
        if true and guess and true != guess
    }


def of_round(
    scheme: classes.Scheme, item_ids: Sequence[int], true: Sequence[Value], guesses: Sequence[Value]
) -> dict[str, Any]:
    """What a round keeps of its out-of-fold mistakes, with classes by id."""
    found = _confusions(scheme, item_ids, zip(true, guesses, strict=True))
    task, tops = TASKS[scheme.task], scheme.tops
    sizes = Counter(top for it in true for top in {tops.get(c, c) for c, *_ in task.marks(it)})
    commonest = sorted(found, key=lambda pair: -len(found[pair]) - len(found.get(pair[::-1], ())))
    return {
        "sizes": list(sizes.items()),
        "swaps": [
            (*each, len(found[each]), found[each][:EXAMPLES]) for each in commonest[: 2 * MOST_KEPT]
        ],
    }


def ranked(session: Session, project: Project, query: Query) -> Boundaries:
    """By the latest model's mistakes on Train, out of fold, and on the labels of Val and Diag."""
    mine = select(Round).where(Round.project_id == project.id).order_by(Round.number.desc())
    if (played := session.scalar(mine.limit(1))) is None:
        return Boundaries(round=None, boundaries=[])
    kept, scheme = played.findings["boundaries"], classes.scheme(session, project)
    sizes, counts = Counter[int](), Counter[tuple[int, int]]()
    examples = defaultdict[tuple[int, int], list[int]](list)

    def today(each: int) -> int:
        """The classes may have changed since the round. One that was split away has no pairs."""
        return each if each in scheme.lineage.dissolved else scheme.reported_as.get(each, each)

    for each, size in kept["sizes"]:
        sizes[today(each)] += size
    for true, guess, count, item_ids in kept["swaps"]:
        counts[pair := (today(true), today(guess))] += count
        examples[pair] += item_ids
    for split in SPLITS:
        sample = evaluation.of(session, project, split).labelled
        if model := next(analysis.models(session, project, sample), None):
            sizes.update(
                each for _, each in set(map(tuple, model.scored.tally.true[:, :2].tolist()))
            )
            for pair, item_ids in _swaps(model.scored.tally, sample.item_ids.tolist()).items():
                counts[pair] += len(item_ids)
                examples[pair] += item_ids

    def side(true: int, guess: int) -> Side:
        shown = select(Item).where(Item.id.in_(examples[true, guess][:EXAMPLES]))
        shown = shown.where(Item.state != ItemState.EXCLUDED)
        return Side(
            name=scheme.names[true],
            items=sizes[true],
            mistaken=counts[true, guess],
            examples=[view(project, item) for item in session.scalars(shown.order_by(Item.id))],
        )

    return Boundaries(
        round=played.number,
        boundaries=[
            Boundary(sides=(side(one, other), side(other, one)), mistakes=mistakes)
            for (one, other), mistakes in _both_ways(counts, scheme).most_common(query.count)
        ],
    )


def _both_ways(
    counts: Mapping[tuple[int, int], int], scheme: classes.Scheme
) -> Counter[tuple[int, int]]:
    pairs = Counter[tuple[int, int]]()
    for pair, count in counts.items():
        if pair[0] != pair[1] and set(pair) <= scheme.places.keys():
            pairs[min(pair), max(pair)] += count
    return pairs


def probe(session: Session, project: Project, wanted: Probe) -> Job:
    """A round that picks items from both sides of one boundary."""
    scheme = classes.scheme(session, project)
    pair = [class_id(name, scheme.ids) for name in wanted.classes]
    if any(one in scheme.line(other) for one, other in (pair, pair[::-1])):
        raise Refusal("A boundary lies between two classes, of which neither holds the other.")
    free = Item.state.in_([ItemState.FREE, ItemState.QUEUED])
    pool = select(Item.id).where(items.published(project), free, Item.split == Split.TRAIN)
    if session.scalar(pool.limit(1)) is None:
        raise Conflict("Train has no unlabelled item to pick. Import more, or make hard cases.")
    job = rounds.start(session, project, rounds.NewRound(size=wanted.size))
    job.arguments = job.arguments | {"boundary": pair, "challenge": wanted.challenge}
    between = " and ".join(scheme.names[each] for each in pair)
    job.message = f"{'Challenge set' if wanted.challenge else 'Round'} between {between}"
    return job


def recent(session: Session, project: Project) -> list[jobs.JobView]:
    mine = select(Job).where(Job.project_id == project.id, Job.kind == jobs.Kind.ROUND)
    latest = session.scalars(mine.order_by(Job.id.desc()).limit(SEARCHED_JOBS))
    return [jobs.JobView.model_validate(job) for job in latest if "boundary" in job.arguments][:3]
