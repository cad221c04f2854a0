"""A simulated team that labels and reviews through the API, as people would."""

import random
import time
from contextlib import ExitStack, suppress
from typing import NamedTuple

from goldloop import projects
from goldloop.client import Client, project_path
from goldloop.errors import Refusal
from goldloop.formats.reading import read_rows
from goldloop.people import accounts, members
from goldloop.store import Store
from goldloop.store.states import Role
from goldloop.web import local
from goldloop_workers.demo.projects import DATA, SIMULATED


class Habits(NamedTuple):
    accuracy: float
    # What they report for an answer, at the median.
    seconds: float


ANNOTATORS = {
    "simulated-careful": Habits(0.97, 9),
    "simulated-steady": Habits(0.92, 6),
    "simulated-hasty": Habits(0.7, 2.5),
}
# Always right.
REVIEWER = "simulated-reviewer"
# Items that all of them answer, so that there is an agreement to show.
PILOT_ITEMS = 12
# For each turn: the items of each annotator, and the most reviews in each lane.
ITEMS_EACH = 4
REVIEWS = {"test": 100, "pilot": PILOT_ITEMS, "doubt": 1, "random": 1}
# A slow download should not leave the dashboard empty for long.
ENCODER_PATIENCE_SECONDS = 90
PAUSE_SECONDS = 0.2
# So that a visitor can try reviewing.
MONEY_LEFT = 10


def work(store: Store) -> None:
    """Go on until most of the budget, or the pool, is used up. After a restart, resume."""
    truth = {row.id: row.labels[0] for row in read_rows(DATA / "tickets.csv")}
    rng = random.Random(0)
    with store.write() as session:
        project = projects.get(session, SIMULATED)
        for name, role in {
            **dict.fromkeys(ANNOTATORS, Role.ANNOTATOR),
            REVIEWER: Role.REVIEWER,
        }.items():
            user = accounts.find(session, name) or accounts.create(session, name)
            members.set_role(session, project, user, role)
    # The team stops at the first refusal: the budget is spent, or someone changed the project.
    with ExitStack() as stack, suppress(Refusal, KeyError):
        reviewer = stack.enter_context(local.client(store, REVIEWER))
        team = {name: stack.enter_context(local.client(store, name)) for name in ANNOTATORS}
        engineer = stack.enter_context(local.client(store))
        deadline = time.monotonic() + ENCODER_PATIENCE_SECONDS
        while (reviewer.get(project_path(SIMULATED, "/progress"))["left"] or 0) > MONEY_LEFT:
            _wait(reviewer, deadline)
            piloting = _pilot(engineer)
            count = PILOT_ITEMS if piloting else ITEMS_EACH
            states = {_label(api, ANNOTATORS[n], count, truth, rng) for n, api in team.items()}
            if piloting:
                engineer.call("DELETE", project_path(SIMULATED, "/pilot"))
            _review(reviewer, truth)
            if states <= {"budget", "finished"}:
                return
            time.sleep(PAUSE_SECONDS)


def _wait(api: Client, encoder_deadline: float) -> None:
    """Simulated people are far quicker than real ones, and would otherwise outrun the model."""
    while any(
        job["state"] in ("queued", "running")
        and (job["kind"] != "encode" or time.monotonic() < encoder_deadline)
        for job in api.get(project_path(SIMULATED, "/jobs"))["jobs"]
    ):
        time.sleep(PAUSE_SECONDS)


def _pilot(api: Client) -> bool:
    """Start the project's first pilot. Returns whether one is open."""
    pilot = api.get(project_path(SIMULATED, "/team"))["pilot"]
    if not pilot["size"]:
        pilot = api.post(project_path(SIMULATED, "/pilot"), size=PILOT_ITEMS)
    return bool(pilot["open"])


def _label(
    api: Client, habits: Habits, count: int, truth: dict[str | None, str], rng: random.Random
) -> str:
    work = api.post(project_path(SIMULATED, "/assignments"), count=count, resume=True)
    for assignment in work["assignments"]:
        label = truth[assignment["item"]["id"]]
        if rng.random() > habits.accuracy:
            label = rng.choice(sorted(set(assignment["suggestions"] or truth.values()) - {label}))
        spent = round(1000 * habits.seconds * rng.lognormvariate(0, 0.4))
        api.put(f"/assignments/{assignment['id']}/answer", label=label, milliseconds=spent)
    return str(work["state"])


def _review(api: Client, truth: dict[str | None, str]) -> None:
    path = project_path(SIMULATED, "/reviews")
    for lane, count in REVIEWS.items():
        for case in api.get(path, lane=lane, count=count)["cases"]:
            item = case["item"]["id"]
            api.post(path, reviews=[{"item": item, "label": truth[item], "chosen": case["chosen"]}])
