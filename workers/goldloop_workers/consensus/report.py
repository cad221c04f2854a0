"""What `goldloop consensus` prints and writes."""

import json
from collections.abc import Iterator

from goldloop.formats.writing.to_csv import write_table
from goldloop.tasks import TASKS
from goldloop.words import counted
from goldloop_workers.consensus.ballot import Ballot
from goldloop_workers.learning.crowd import Judgement, agreement
from goldloop_workers.learning.crowd.skills import NOTHING

DIGITS = 4


def labels(ballot: Ballot, judgement: Judgement) -> Iterator[bytes]:
    task, names = TASKS[ballot.task], dict(enumerate(ballot.classes))
    headings = ("item", task.FIELD, "confidence")
    columns = (ballot.items, judgement.values, judgement.confidence.tolist())
    rows = (
        (item, task.render(value, names), round(confidence, DIGITS))
        for item, value, confidence in zip(*columns, strict=True)
    )
    if ballot.task != "spans":
        return write_table(headings, rows)
    return (f"{json.dumps(dict(zip(headings, row, strict=True)))}\n".encode() for row in rows)


def annotator_table(ballot: Ballot, judgement: Judgement) -> Iterator[bytes]:
    score = "accuracy" if ballot.task == "single" else "f1"
    rows = (
        (
            name,
            skill.answers,
            *(round(getattr(skill.accuracy, each), DIGITS) for each in ("score", "low", "high")),
            "yes" if skill.guessing else "no",
            "; ".join(_confusion(ballot, *each) for each in skill.confusions),
        )
        for name, skill in zip(ballot.annotators, judgement.skills, strict=True)
    )
    return write_table(
        ("annotator", "answers", score, "low", "high", "guessing", "confusions"), rows
    )


def _confusion(ballot: Ballot, true: int, given: int, count: float) -> str:
    names = ballot.classes
    if true == NOTHING:
        words = f"invented {names[given]}"
    elif given == NOTHING:
        words = f"missed {names[true]}"
    elif true == given:
        words = f"wrong ends of {names[true]}"
    else:
        words = f"{names[true]} as {names[given]}"
    return f"{words} ({max(round(count), 1)})"


def summary(ballot: Ballot) -> str:
    sentence = (
        f"{counted(len(ballot.votes.items), 'vote')} by "
        f"{counted(len(ballot.annotators), 'annotator')} on {counted(len(ballot.items), 'item')}."
    )
    if not (found := agreement(ballot.task, ballot.votes)):
        return sentence
    measure = "Pairwise F1" if ballot.task == "spans" else "Krippendorff's alpha"
    return f"{sentence} {measure} is {found.score:.2f} ({found.low:.2f} to {found.high:.2f})."
