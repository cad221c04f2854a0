"""What the checks found, and how hard each item is."""

from typing import Literal

from flask import Blueprint, Response

from goldloop import jobs
from goldloop.jobs import Kind
from goldloop.labelling import budget, review_queue
from goldloop.pages.layout import query, render
from goldloop.people.access import Rule, allow, reading
from goldloop.workshop import checkups, difficulty, findings

pages = Blueprint("checks_pages", __name__, url_prefix="/projects/<project>")


class DifficultyQuery(difficulty.Query):
    form: Literal["signed", "same_class"] = "signed"


@pages.get("/checks")
@allow(Rule.MANAGE)
def checks(project: str) -> Response:
    wanted = query(findings.Query)
    with reading() as (session, row):
        found = findings.listed(session, row, wanted)
        # The first check waits for the encoders.
        kinds = [Kind.CHECK, Kind.LEARNABILITY, Kind.BULK] + [Kind.ENCODE] * (not found.checked)
        return render(
            "checks.html",
            project=row,
            query=wanted,
            found=found,
            kinds=findings.KINDS,
            priced=budget.priced(row),
            learnability=checkups.Learnability.read(session, row),
            rules=checkups,
            flagged=review_queue.waiting(session, row).flag,
            jobs=checkups.activity(session, row, *kinds),
            unserved=jobs.unserved_queues(session),
        )


@pages.get("/difficulty")
@allow(Rule.MANAGE)
def scores(project: str) -> Response:
    wanted = query(DifficultyQuery)
    with reading() as (session, row):
        return render(
            "difficulty.html",
            project=row,
            query=wanted,
            found=difficulty.report(session, row, wanted),
            rules=difficulty,
            grading=jobs.recent(session, row, 1, [Kind.GRADE]),
            jobs=checkups.activity(session, row, Kind.CHECK),
            unserved=jobs.unserved_queues(session),
        )
