"""The rows of an import that derive from a seed: paraphrases, and generated hard cases."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import select

from goldloop.chunks import chunked
from goldloop.errors import Refusal
from goldloop.formats.rows import Row
from goldloop.pool import attributes, items
from goldloop.pool.attributes import Attributes, Name
from goldloop.store.states import HUMAN, Split
from goldloop.store.tables import Item
from goldloop.words import counted
from goldloop.workshop import hard_cases
from goldloop_workers.jobs.running import Run

PARAPHRASE = "paraphrase"
TOP_GRADE = 6


class Link(NamedTuple):
    """What a derived row says of itself."""

    line: int
    split: str | None
    seed: str | None
    # A row that says how it was made comes from Goldloop, and keeps any grade that it has.
    made: str | None
    grade: int | None


class Standing(NamedTuple):
    split: str
    grade: int
    # In Test by a draw among this file's rows, of which whoever wrote the file knew nothing.
    drawn: bool = False


@dataclass
class Derivation:
    """All by the user's ids."""

    links: dict[str, Link] = field(default_factory=dict)
    standings: dict[str, Standing] = field(default_factory=dict)
    left_out: int = 0
    unanswered: int = 0

    def note(self, row: Row, described: Attributes) -> bool:
        """Whether this new row is derived. If so, it loses a label that no person gave it."""
        seed, made = (described.get(name, [None])[0] for name in (Name.SEED, Name.GENERATED))
        # A file of paraphrases may list each seed as its own.
        if (seed := None if seed == row.id else seed) is None and made is None:
            return False
        grade = _grade(described) if made else None
        link = self.links[str(row.id)] = Link(row.line, row.split, seed, made, grade)
        self.unanswered += _unlabel(row, link)
        return True

    def inherit(self, row: Row) -> bool:
        """Give a derived row its split and attributes, and say whether it is to be imported."""
        link, standing = self.links[key := str(row.id)], self.standings[key]
        _unlabel(row, link)
        row.split = standing.split
        pairs = attributes.of(row.extra).get(Name.PAIR, [])
        pairs += [_pair(key, link.seed)] if link.seed else []
        given = {Name.GENERATED: link.made or PARAPHRASE, Name.GRADE: str(standing.grade)}
        row.extra = attributes.replaced(row.extra, given | {Name.PAIR: list(dict.fromkeys(pairs))})
        return not standing.drawn

    def kept(self) -> dict[str, Link]:
        return {key: link for key, link in self.links.items() if not self.standings[key].drawn}

    def sentences(self) -> Iterator[str]:
        if kept := len(self.links) - self.left_out:
            yield f"Marked {kept:,} as generated."
        if self.unanswered:
            yield f"Dropped the labels of {self.unanswered:,}: those wait for a person's answer."
        if self.left_out:
            yield (
                f"Left out {counted(self.left_out, 'row')} whose seed was drawn for the test "
                "sample, which has to stay random."
            )


def _grade(described: Attributes) -> int | None:
    return next(map(int, described.get(Name.GRADE, ())), None)


def _unlabel(row: Row, link: Link) -> bool:
    """Only our own export holds a person's answer. Any other label is what someone expected."""
    if dropped := bool(row.labels) and not (link.made and row.origin in HUMAN):
        row.labels, row.slots, row.gold, row.origin = (), None, False, None
        row.opinions = ()
    return dropped


def _pair(key: str, seed: str) -> str:
    return f"{key}+{seed}"[: attributes.MAX_CHARACTERS].strip()


def trace(
    run: Run,
    file_name: str,
    derivation: Derivation,
    others: Iterable[tuple[Row, bool]],
    known: Iterable[str | None],
) -> None:
    """Settle each derived row's split and grade, or refuse the file.

    `others` are the file's other new rows, each with whether it is drawn for Test, and `known`
    the ids of those that the project has.
    """
    links, standings = derivation.links, derivation.standings
    wanted = {link.seed for link in links.values() if link.seed} - links.keys()
    in_file = wanted.intersection(known)
    for row, drawn in others:
        if row.id in wanted:
            grade = _grade(attributes.of(row.extra)) or 1
            standings[row.id] = Standing(row.split or Split.TRAIN, grade, drawn)
    for chunk in chunked(wanted - standings.keys()):
        with run.read() as (session, project):
            stored = select(Item.key, Item.split, Item.drawn, Item.extra)
            for key, split, was_drawn, extra in session.execute(
                stored.where(items.with_keys(project, chunk))
            ):
                grade = _grade(attributes.of(extra or {})) or 1
                standings[key] = Standing(split, grade, was_drawn and key in in_file)

    for first in links:
        # A paraphrase may come before its seed, and that may be a paraphrase too.
        chain: dict[str, Link] = {}
        at: str | None = first
        while at in links and at not in standings and at not in chain:
            chain[at], at = links[at], links[at].seed
        for key, link in reversed(chain.items()):
            if cause := _fault(link, standings, links):
                raise Refusal(f"{file_name}, line {link.line}: {cause}")
            seed = standings[link.seed] if link.seed else Standing(link.split or Split.TRAIN, 1)
            standings[key] = seed._replace(grade=link.grade or min(seed.grade + 1, TOP_GRADE))
            derivation.left_out += seed.drawn


def _fault(link: Link, standings: dict[str, Standing], links: dict[str, Link]) -> str | None:
    if link.split in hard_cases.BARRED:
        return (
            f"a paraphrase or a generated item cannot go into {link.split.capitalize()}. "
            "Leave out the rows that have a seed_id or a generated_as, or choose another split."
        )
    if link.seed is None:
        return None
    if (seed := standings.get(link.seed)) is None:
        if link.seed in links:
            return f"its seed {link.seed!r} derives from this row in turn. One must be the origin."
        return (
            f"its seed {link.seed!r} is neither in the project nor in this file. Import the seed "
            "first, or rename the seed_id column if it means something else."
        )
    if seed.split in hard_cases.BARRED and not seed.drawn:
        return (
            f"its seed {link.seed!r} is in {seed.split.capitalize()}, and nothing may derive "
            "from Diag or Test. Leave such rows out."
        )
    return None


def pair_seeds(run: Run, derivation: Derivation) -> None:
    """Give each seed its half of its pairs. Doing so twice changes nothing."""
    pairs = defaultdict(list)
    for key, link in derivation.kept().items():
        if link.seed:
            pairs[link.seed].append(_pair(key, link.seed))
    for chunk in chunked(pairs):
        with run.write() as (session, project, _):
            seeds = (Item.project_id == project.id, Item.key.in_(chunk))
            found = session.execute(select(Item.id, Item.key).where(*seeds))
            attributes.add_each(session, project, Name.PAIR, {i: pairs[key] for i, key in found})
