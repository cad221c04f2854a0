"""Judging the sources, and from that each Silver label and its place in review."""

from dataclasses import asdict, replace
from itertools import compress
from typing import Any

import numpy as np
from sqlalchemy import bindparam, update

from goldloop.crowd.records import Confusion, Drift, Record
from goldloop.labelling import labels, orders
from goldloop.stats import Estimate, wilson
from goldloop.store.states import HUMAN, SILVER, Origin, Split
from goldloop.store.tables import Source
from goldloop.tasks import TASKS
from goldloop.tasks.marks import renumber
from goldloop_workers.jobs.rounds import evidence
from goldloop_workers.jobs.running import Run
from goldloop_workers.jobs.sources import routing, unseen
from goldloop_workers.jobs.sources.hearing import Hearing, hear
from goldloop_workers.learning import crowd
from goldloop_workers.learning.crowd import Judgement, Votes, settling
from goldloop_workers.learning.crowd.teamwork import vote_accuracies
from goldloop_workers.learning.crowd.votes import Flags, Floats

RECENT_ANSWERS = 50
# In standard errors. It is looked at again and again, so it is higher than usual.
CLEAR_DRIFT = 3.0


def judge_sources(run: Run) -> None:
    answers = judge(run)
    run.finish(f"Judged {answers:,} answers.")


def judge(run: Run) -> int:
    """Returns the number of answers that it weighed."""
    with run.read() as (session, project):
        hearing = hear(session, project)
        is_routed = orders.routed(session, project)
    if not len(hearing.votes.items):
        return 0
    model = unseen.recall(run.store, project.id, hearing)
    judgement = crowd.judge(
        project.task,
        hearing.votes,
        item_count=len(hearing.known),
        source_count=hearing.voice_count,
        class_count=len(hearing.scheme.classes),
        gold=hearing.gold,
        prior=model.prior,
        texts=hearing.texts,
    )
    worth = _refine(hearing, judgement, model)
    _keep_records(run, hearing, judgement)
    if project.price_per != "item":
        assert hearing.texts
        sizes = np.array(list(map(TASKS[project.task].units, hearing.texts)))
        worth *= sizes.mean() / sizes
    reviews = routing.follow_up(run, hearing, judgement, worth) if is_routed else set()
    for place in np.flatnonzero(worth).tolist():
        known = hearing.known[place]
        priority = (1 - known.confidence) * worth[place] + labels.ROUTED * (place in reviews)
        known.refine(priority=float(priority))
    evidence.write_back(run, hearing.known)
    return len(hearing.votes.items)


def _refine(hearing: Hearing, judgement: Judgement, model: unseen.Unseen) -> Floats:
    """Settle the Silver labels outside Test. Returns what a fix is worth, or 0, for each item."""
    task, class_ids = hearing.scheme.task, list(hearing.scheme.places)
    # Machines may share their mistakes, so where a person has answered they only help to choose.
    human = np.tile([each.origin in HUMAN for each in hearing.sources], 2)[hearing.votes.sources]
    kept = human | ~np.isin(hearing.votes.items, hearing.votes.items[human])
    among = replace(judgement, wrong=judgement.wrong[kept])
    values, confidence = settling.settle(task, _only(hearing.votes, kept), among, hearing.gold)
    judged = [place for place, value in enumerate(values) if value is not None]
    worth = np.zeros(len(values))
    worth[judged] = settling.worth(
        task,
        [values[place] for place in judged],
        [model.guesses.get(place, values[place]) for place in judged],
        len(class_ids),
    )
    for place in judged:
        known, guess = hearing.known[place], model.guesses.get(place)
        if known.tier not in SILVER or known.split == Split.TEST or place in hearing.waiting:
            worth[place] = 0
        else:
            known.refine(
                accepted=[renumber(TASKS[task], values[place], class_ids)],
                confidence=float(confidence[place]),
                guess=None if guess is None else renumber(TASKS[task], guess, class_ids),
            )
    return worth


def _keep_records(run: Run, hearing: Hearing, judgement: Judgement) -> None:
    task, count, skills = hearing.scheme.task, len(hearing.sources), judgement.skills
    weights = vote_accuracies(task, skills, len(hearing.scheme.classes))
    rows = []
    for place, source in enumerate(hearing.sources):
        grid = skills[place + count]
        voice = place if skills[place].answers else place + count
        if skills[voice].answers:
            record = _record(hearing, judgement, voice)
            record.grid = grid.accuracy if grid.answers else None
            # Everything that is confirmed on a grid equals the suggestion, by its nature.
            record.guessing &= voice == place
            rows.append(
                {"key": source.id, "accuracy": weights[voice], "record": record.model_dump()}
            )
    for voice, checks in hearing.checks.items():
        found = wilson(sum(checks), len(checks))
        record = Record(answers=found.n, accuracy=found, merit=found.score)
        rows.append(
            {"key": hearing.sources[voice].id, "accuracy": None, "record": record.model_dump()}
        )
    agreement = _agreement(hearing)
    with run.write() as (_, project, _):
        project.team_agreement, project.unjudged = asdict(agreement) if agreement else None, 0
    for chunk in run.chunks(rows):
        with run.write() as (session, _, _):
            session.connection().execute(update(Source).where(Source.id == bindparam("key")), chunk)


def _record(hearing: Hearing, judgement: Judgement, voice: int) -> Record:
    skill, class_ids = judgement.skills[voice], dict(enumerate(hearing.scheme.places))
    theirs = hearing.votes.sources == voice
    seconds = hearing.seconds[theirs & np.isfinite(hearing.seconds)]
    fields: dict[str, Any] = vars(skill) | {
        "by_class": [(class_ids[each], found) for each, found in sorted(skill.by_class.items())],
        "confusions": [
            Confusion(true=class_ids.get(true), given=class_ids.get(given), count=count)
            for true, given, count in skill.confusions
        ],
    }
    return Record(
        **fields,
        seconds=float(np.median(seconds)) if len(seconds) else None,
        drift=_drift(1 - judgement.wrong[theirs]),
    )


def _drift(right: Floats) -> Drift | None:
    """From the chance that each answer is right, oldest first."""
    recent, earlier = right[-RECENT_ANSWERS:], right[:-RECENT_ANSWERS]
    if len(earlier) < RECENT_ANSWERS // 2:
        return None
    usual = float(np.clip(right.mean(), 0.02, 0.98))
    error = np.sqrt(usual * (1 - usual) * (1 / len(recent) + 1 / len(earlier)))
    before, now = float(earlier.mean()), float(recent.mean())
    return Drift(
        earlier=before, recent=now, n=len(recent), clear=abs(now - before) > CLEAR_DRIFT * error
    )


def _agreement(hearing: Hearing) -> Estimate | None:
    listed = enumerate(hearing.sources)
    people = [place for place, each in listed if each.origin == Origin.PERSON or each.annotator]
    theirs = _only(hearing.votes, np.isin(hearing.votes.sources, people))
    return crowd.agreement(hearing.scheme.task, theirs)


def _only(votes: Votes, kept: Flags) -> Votes:
    return Votes(votes.items[kept], votes.sources[kept], list(compress(votes.values, kept)))
