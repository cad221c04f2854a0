"""The checking job: run the checks, store the findings, then measure the C-scores."""

from dataclasses import replace

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from sqlalchemy import select
from sqlalchemy.orm import Session

from goldloop import jobs
from goldloop.pool import attributes, items
from goldloop.pool.attributes import Name
from goldloop.scheme import classes
from goldloop.store.states import GOLD, UNFINISHED, ItemState, Split
from goldloop.store.tables import Attribute, Item, Project, Review
from goldloop.workshop import checkups, findings
from goldloop_workers.jobs.checks import noting, scoring
from goldloop_workers.jobs.checks.blaming import Context
from goldloop_workers.jobs.encoders import features, weights
from goldloop_workers.jobs.rounds.corpus import Corpus, Ids, Part
from goldloop_workers.jobs.rounds.lessons import Lesson
from goldloop_workers.jobs.running import Run
from goldloop_workers.learning.checks import Data, Kind, run_checks
from goldloop_workers.learning.gathering import gather

COPIED_AT_ONCE = 16_384
# The checks' share of the progress bar.
CHECKING = 0.6


def check_project(run: Run) -> None:
    """Its arguments say how far it has come, so that it resumes after it has given way."""
    with run.read() as (session, project):
        corpus = _corpus(run, session, project)
        encoders = [each.name for each in corpus.editions]
        due = run.arguments.get("asked") or checkups.is_due(session, project, encoders)
        # The encoding that is under way ends by asking for the checks again.
        covered = len(corpus.imports) == len(items.imports(session, project))
        due = bool(corpus.imports) and due and (covered or run.arguments.get("asked"))
    if not (due or "scored" in run.arguments):
        run.finish("Left for later: too little is new since the last check.")
        return
    whole = corpus.whole()
    if due:
        _check(run, corpus, whole)
        if len(whole.ids) > checkups.ALWAYS_CHECKED:
            run.give_way()
    scoring.score(run, corpus, whole, 0 if due else run.arguments["scored"], CHECKING)
    with run.read() as (session, project):
        counts = findings.counts(session, project)
    listed = ", ".join(f"{findings.KINDS[kind].title.lower()} {n:,}" for kind, n in counts.items())
    run.finish(f"Open findings: {listed or 'none'}.", counts=counts)


def _corpus(run: Run, session: Session, project: Project) -> Corpus:
    """A fine-tuned encoder has memorised the labels, right or wrong, so it has no say."""
    if not (imports := items.imports(session, project)):
        return Corpus(run.store, project, [], [])
    editions, covered = features.usable(session, project)
    encoding = jobs.latest(session, project, jobs.Kind.ENCODE)
    if encoding and encoding.state in UNFINISHED:
        imports = covered
    # What could not be encoded is still checked, with the encoders that have seen everything.
    coverage, wanted = features.coverage(session, project), {each.id for each in imports}
    editions = [it for it in editions if wanted <= coverage[it] and not weights.is_tuned(it.name)]
    return Corpus(run.store, project, imports, editions)


def _check(run: Run, corpus: Corpus, whole: Part) -> None:
    with run.read() as (session, project):
        context = _context(session, project, corpus, whole)
    report = run_checks(context.data, lambda done: run.report(0.9 * CHECKING * done))
    noted = [each for each in map(context.note, report.findings) if each]
    noting.replace(run, [kind.value for kind in Kind], noted)
    listed = [each.kind for each in report.findings]
    counts = [each.counts for each in corpus.imports]
    checked = checkups.Checked(
        items=len(whole.ids),
        held_out=len(whole.ids) - sum(each.get(Split.TRAIN, 0) for each in counts),
        labels=len(context.data.answers),
        version=project.version,
        encoders=[each.name for each in corpus.editions],
        found={kind: n for kind, n in report.counts.items() if n > listed.count(kind)},
    )
    with run.write() as (session, project, job):
        checked.keep(session, project)
        job.arguments, job.progress = {"scored": 0}, CHECKING


def _context(session: Session, project: Project, corpus: Corpus, whole: Part) -> Context:
    execute, scheme = session.connection().execute, classes.scheme(session, project)
    origins = {each.id: each.source for each in corpus.imports}
    rows = execute(
        select(Item.id, Item.split, Item.import_id)
        .where(items.published(project), Item.import_id.in_(origins))
        .where(Item.state != ItemState.EXCLUDED)
        .order_by(Item.id)
    ).all()
    ids, splits = [row[0] for row in rows], [row[1] for row in rows]
    part = whole if len(ids) == len(whole.ids) else _on_disk(corpus, whole, whole.rows(ids))
    named = execute(attributes.holders(project, Name.SOURCE).add_columns(Attribute.value))
    own = {row.item_id: row.value for row in named}
    known = scoring.outside_test(session, project)
    data = Data(
        part.items,
        project.task,
        list(scheme.names.values()),
        Lesson.of(scheme, known).within(part),
        splits,
        [own.get(item_id) or origins[import_id] for item_id, _, import_id in rows],
    )
    return Context(
        data,
        scheme,
        project.unsealed,
        ids,
        splits,
        gold={each.item_id for each in known if each.tier in GOLD},
        reviewed=set(
            session.scalars(select(Review.item_id).where(Review.project_id == project.id))
        ),
        generated=set(session.scalars(attributes.holders(project, Name.GENERATED))),
        families=_families(session, project),
    )


def _families(session: Session, project: Project) -> dict[int, int]:
    """For each paired item, one id that stands for all that its pairs link it to."""
    held = attributes.holders(project, Name.PAIR).add_columns(Attribute.value)
    rows = session.connection().execute(held).all()
    linked, firsts = DisjointSet(item_id for item_id, _ in rows), dict[str, int]()
    for item_id, pair in rows:
        linked.merge(firsts.setdefault(pair, item_id), item_id)
    return {item_id: linked[item_id] for item_id in linked}


def _on_disk(corpus: Corpus, whole: Part, rows: Ids) -> Part:
    """`Part.take`, for most of a pool whose embeddings may not fit in memory."""
    if not len(rows):
        return whole.take(rows)
    chunks = np.array_split(rows, 1 + len(rows) // COPIED_AT_ONCE)
    embeddings = {
        name: gather((vectors[chunk] for chunk in chunks), corpus.store.settings.home)
        for name, vectors in whole.items.embeddings.items()
    }
    bare = replace(whole.items, embeddings={}).take(rows)
    return Part(whole.ids[rows], replace(bare, embeddings=embeddings), whole.task)
