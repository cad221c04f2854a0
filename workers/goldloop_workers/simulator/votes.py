"""Real people's votes on a pool, given out only when the loop asks for them."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from goldloop.errors import Refusal
from goldloop.formats.rows import ReadOptions, listed
from goldloop.formats.votes import read_votes
from goldloop.tasks import TASKS, Value
from goldloop.words import class_key, counted
from goldloop_workers.learning.crowd.votes import Flags
from goldloop_workers.learning.items import Rows
from goldloop_workers.simulator.dataset import Dataset


@dataclass(frozen=True, eq=False)
class Replayed:
    name: str
    price: float
    votes: dict[int, Value]  # By row of the pool.

    def able(self, rows: Rows) -> Flags:
        return np.isin(rows, list(self.votes))

    def answer(self, row: int, shown: Value | None) -> Value:
        return self.votes[row]


def read_replayed(path: Path, dataset: Dataset, price: float) -> list[Replayed]:
    """A vote names its item by the pool's id, or else by its text. Adds to `dataset.notes`."""
    task, texts = TASKS[dataset.task], dataset.pool.texts
    rows = {text: row for row, text in enumerate(texts)}
    rows |= {each: row for row, each in enumerate(dataset.pool_ids) if each is not None}
    options = ReadOptions(task=dataset.task, classes=tuple(dataset.classes))
    found = read_votes(path, options, texts={item: texts[row] for item, row in rows.items()})
    places = {class_key(name): place for place, name in enumerate(dataset.classes)}

    by_person: dict[str, dict[int, Value]] = defaultdict(dict)
    for vote in found.votes:
        if (row := rows.get(vote.item)) is None:
            continue
        if unknown := [n for n in task.class_names(vote.answer) if class_key(n) not in places]:
            raise Refusal(
                f"{path.name}, line {vote.line}: {dataset.name} has no class {listed(unknown)}. "
                f"Spell it as one of {listed(dataset.classes)}, or remove the vote."
            )
        by_person[vote.annotator][row] = task.parse(vote.answer, places, texts[row])
    if not by_person:
        raise Refusal(
            f"{path.name} names no item of {dataset.name}: it has "
            f"{listed(dict.fromkeys(vote.item for vote in found.votes), 3)}. Name each item by its "
            "id in the pool, or by its text."
        )
    dataset.notes.extend(f"{path.name}: {note}" for note in found.notes)
    if left := len(found.votes) - sum(map(len, by_person.values())):
        dataset.notes.append(f"{path.name}: Left out {counted(left, 'vote')} on other items.")
    return [Replayed(name, price, votes) for name, votes in sorted(by_person.items())]
