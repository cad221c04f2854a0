"""The job that turns C-scores into grades."""

from collections import defaultdict

from sqlalchemy import select

from goldloop.pool import attributes
from goldloop.pool.attributes import Name
from goldloop.store.tables import Label, Score
from goldloop.words import counted
from goldloop.workshop import bulk, difficulty
from goldloop_workers.jobs.running import Run

GRADED_IN_A_TURN = 20_000


def give_grades(run: Run) -> None:
    """A grade that an item has, or gets while this runs, stays."""
    with run.read() as (session, project):
        graded = set(session.scalars(attributes.holders(project, Name.GRADE)))
        labelled = select(Score.item_id, Score.c_score).join(Label, Label.item_id == Score.item_id)
        rows = session.execute(
            labelled.where(Score.project_id == project.id).order_by(Score.item_id)
        )
        todo = [row for row in rows if row.item_id not in graded]
    given = run.arguments.get("given", 0)
    for start in range(0, len(todo), bulk.CHUNK):
        chunk, by_grade = todo[start : start + bulk.CHUNK], defaultdict(list)
        with run.write() as (session, project, job):
            own = attributes.read(session, [row.item_id for row in chunk])
            for item_id, c_score in chunk:
                if Name.GRADE not in own[item_id]:
                    by_grade[difficulty.suggested_grade(c_score)].append(item_id)
            for grade, item_ids in by_grade.items():
                given += attributes.put(session, project, item_ids, Name.GRADE, grade)
            job.arguments, job.progress = {"given": given}, start / len(todo)
        if start and not start % GRADED_IN_A_TURN:
            run.give_way()
    run.finish(f"Graded {counted(given, 'item')}.", changed=given)
