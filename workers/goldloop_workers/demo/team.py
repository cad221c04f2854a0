"""A simulated team that labels and reviews through the API, as people would."""

import random
import time
from contextlib import ExitStack, suppress

from goldloop import accounts, local, projects
from goldloop.client import Client, project_path
from goldloop.errors import Refusal
from goldloop.formats import read_rows
from goldloop.store import Store
from goldloop.store.states import Role
from goldloop_workers.demo.projects import DATA, SIMULATED

# How often each is right. The reviewer always is.
ANNOTATORS = {"simulated-careful": 0.97, "simulated-steady": 0.92, "simulated-hasty": 0.75}
REVIEWER = "simulated-reviewer"
# For each turn of the annotators, besides the test sample.
ITEMS_EACH = 4
DOUBTS_REVIEWED = 1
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
            accounts.set_role(session, project, user, role)
    # The team stops at the first refusal: the budget is spent, or someone changed the project.
    with ExitStack() as stack, suppress(Refusal, KeyError):
        reviewer = stack.enter_context(local.client(store, REVIEWER))
        team = {name: stack.enter_context(local.client(store, name)) for name in ANNOTATORS}
        deadline = time.monotonic() + ENCODER_PATIENCE_SECONDS
        while (reviewer.get(project_path(SIMULATED, "/progress"))["left"] or 0) > MONEY_LEFT:
            _wait(reviewer, deadline)
            states = {_label(api, ANNOTATORS[name], truth, rng) for name, api in team.items()}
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


def _label(api: Client, accuracy: float, truth: dict[str | None, str], rng: random.Random) -> str:
    work = api.post(project_path(SIMULATED, "/assignments"), count=ITEMS_EACH, resume=True)
    for assignment in work["assignments"]:
        label = truth[assignment["item"]["id"]]
        if rng.random() > accuracy:
            label = rng.choice(sorted(set(assignment["suggestions"] or truth.values()) - {label}))
        api.put(f"/assignments/{assignment['id']}/answer", label=label)
    return str(work["state"])


def _review(api: Client, truth: dict[str | None, str]) -> None:
    path = project_path(SIMULATED, "/reviews")
    for lane, count in (("test", 100), ("doubt", DOUBTS_REVIEWED)):
        for case in api.get(path, lane=lane, count=count)["cases"]:
            item = case["item"]["id"]
            api.post(path, reviews=[{"item": item, "label": truth[item], "chosen": case["chosen"]}])
