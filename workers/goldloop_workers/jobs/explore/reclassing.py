"""The job that brings the labels in line with a change of classes."""

from goldloop.crowd import sources
from goldloop.models import rounds
from goldloop.scheme import recalls
from goldloop.workshop import checkups, findings
from goldloop_workers.jobs.checks import noting
from goldloop_workers.jobs.running import Run, finish


def reclass(run: Run) -> None:
    """It goes on from wherever an earlier attempt stopped."""
    # What stopped a model of the earlier classes says nothing of these.
    noting.replace(run, findings.OF_LEARNABILITY, [])
    while True:
        with run.write() as (session, project, job):
            if revision := recalls.unfinished(session, project):
                recalls.step(session, project, revision)
            if revision is None or revision.reached is None:
                count = revision.sent_back if revision else 0
                summary = f"The labels follow the classes. Sent back to review: {count:,}."
                finish(session, job, summary, sent_back=count)
                sources.judge(session, project)
                rounds.refresh(session, project)
                checkups.Learnability.forget(session, project)
                checkups.ensure(session, project)
                return
            job.progress = min(revision.reached / max(project.last_item_id, 1), 1.0)
        run.give_way()
