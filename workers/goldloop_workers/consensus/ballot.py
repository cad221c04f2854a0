"""A file of votes, and the items they are about, in the form that `judge` takes."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import numpy as np

from goldloop.errors import Refusal
from goldloop.formats.reading import inspect, read_rows
from goldloop.formats.rows import ReadOptions, Row, listed, shown
from goldloop.formats.votes import VoteFile
from goldloop.tasks import TASKS, Value
from goldloop.tasks.marks import class_id
from goldloop_workers.learning.crowd import Judgement, Prior, Votes, judge
from goldloop_workers.learning.items import Rows


@dataclass(frozen=True, eq=False)
class Content:
    """The file of items, by id."""

    name: str = ""
    modality: str = "text"
    rows: dict[str, Row] = field(default_factory=dict)
    pictures: Path | None = None

    @property
    def texts(self) -> dict[str, str]:
        return {id_: row.text for id_, row in self.rows.items()}

    def read(self, text: str) -> str | bytes:
        """What an encoder reads of an item."""
        return (self.pictures / text).read_bytes() if self.pictures else text


@contextmanager
def read_items(path: Path | None, options: ReadOptions) -> Iterator[Content]:
    if path is None:
        yield Content()
        return
    modality = inspect(path, options).modality
    with TemporaryDirectory() as folder:
        pictures = Path(folder) if modality == "image" else None
        rows: dict[str, Row] = {}
        for row in read_rows(path, replace(options, modality=modality, pictures=pictures)):
            first = rows.setdefault(row.id or row.text, row)
            if first.text != row.text:
                raise Refusal(
                    f"{path.name}, line {row.line}: The id {shown(row.id)} is also on line "
                    f"{first.line}, with another item. Give each item an id of its own."
                )
        if pictures:  # Votes often name an image without its folder or its suffix.
            for id_, row in list(rows.items()):
                rows.setdefault(PurePosixPath(id_).name, row)
                rows.setdefault(PurePosixPath(id_).stem, row)
        yield Content(path.name, modality, rows, pictures)


@dataclass(frozen=True, eq=False)
class Ballot:
    task: str
    items: list[str]
    annotators: list[str]
    classes: list[str]
    votes: Votes
    texts: list[str] | None  # For spans.
    notes: list[str]

    def judge(self, prior: Prior | None = None) -> Judgement:
        return judge(
            self.task,
            self.votes,
            item_count=len(self.items),
            source_count=len(self.annotators),
            class_count=max(len(self.classes), 1),
            prior=prior,
            texts=self.texts,
        )


def ballot_of(file: VoteFile, content: Content) -> Ballot:
    items, of_items = _numbered(vote.item for vote in file.votes)
    annotators, of_annotators = _numbered(vote.annotator for vote in file.votes)
    notes = list(file.notes)
    if content.name and (absent := [item for item in items if item not in content.rows]):
        if len(absent) == len(items):
            raise Refusal(
                f"{content.name} has none of the items that were voted on: it has "
                f"{listed(content.rows, 3)}, and the votes are on {listed(items, 3)}. Name its "
                "ids' column with --id-column."
            )
        notes.append(
            f"{content.name} lacks {len(absent):,} of the {len(items):,} items, which are judged "
            f"by their votes alone: {listed(absent, 3)}."
        )
    known = file.texts | content.texts
    texts = [known.get(item, "") for item in items] if known and file.task == "spans" else None
    votes = Votes(of_items, of_annotators, _values(file))
    return Ballot(file.task, items, annotators, list(file.classes.values()), votes, texts, notes)


def _numbered(names: Iterable[str]) -> tuple[list[str], Rows]:
    places: dict[str, int] = {}
    found = np.array([places.setdefault(name, len(places)) for name in names], np.int64)
    return list(places), found


def _values(file: VoteFile) -> list[Value]:
    task, keys = TASKS[file.task], {key: place for place, key in enumerate(file.classes)}
    names = {name for vote in file.votes for name in task.class_names(vote.answer)}
    places = {name: class_id(name, keys) for name in names}
    if file.task == "spans":
        return [
            [[span["start"], span["end"], places[span["label"]]] for span in vote.answer]
            for vote in file.votes
        ]
    if file.task == "multilabel":
        return [sorted(places[name] for name in vote.answer) for vote in file.votes]
    return [places[vote.answer] for vote in file.votes]
