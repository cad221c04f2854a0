"""The job that makes hard cases: the model picks among the candidates, and an import adds them."""

import hashlib
import io
import json
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from goldloop.errors import Refusal
from goldloop.formats.files.pictures import picture_type
from goldloop.pool import attributes, imports, items
from goldloop.pool.attributes import Name
from goldloop.store.states import EVALUATION
from goldloop.store.tables import Item, Project
from goldloop.words import counted
from goldloop.workshop import hard_cases
from goldloop_workers.jobs.encoders import features, weights
from goldloop_workers.jobs.rounds.material import Material
from goldloop_workers.jobs.running import Run, finish
from goldloop_workers.learning.features.twins import Originals
from goldloop_workers.learning.items import Items, stored_text
from goldloop_workers.learning.strategies.synthesis import most_informative

SOURCE = "generated"
# Of a seed's id, so that a hard case's own stays within the limit.
STEM_CHARACTERS = 150

# A text, or an image's file.
Content = str | bytes


def generate(run: Run) -> None:
    recipe = hard_cases.Recipe.model_validate(run.arguments["recipe"])
    with run.read() as (session, project):
        seed = hard_cases.seed(session, project, recipe.item)
        made = hard_cases.candidates(run.store, project, seed, recipe)
        new = _new(session, project, seed, list(made))
    if not new:
        raise Refusal("The project has each of them already, or an evaluation item just like it.")
    run.report(0.1)
    picks = _pick(run, new, [made[each] for each in new], recipe.keep)
    headings = {name: each[0] for name, each in attributes.HEADINGS.items()}
    rows = {
        each: {"id": _key(seed, each)}
        | {headings[Name.SEED]: seed.key, headings[Name.GENERATED]: made[each]}
        for each in picks
    }
    kept = imports.keep(run.store, run.project_id, *_file(rows))
    options = imports.ImportOptions(source=SOURCE, ignore_labels=True)
    summary = f"The model picked {len(picks):,} of {counted(len(new), 'candidate')}."
    if known := len(made) - len(new):
        summary += f" Left out {known:,} that the project has, or that copy an evaluation item."
    with run.write() as (session, project, job):
        adding = imports.submit(session, project, kept, options, queued_by=run.arguments["user_id"])
        chosen = {rows[each]["id"]: made[each] for each in picks}
        finish(session, job, summary, kept=chosen, left_out=known, import_job=adding.id)


def _key(seed: Item, content: Content) -> str:
    """Annotators see it, so it does not say how the item was made."""
    digest = hashlib.sha256(json.dumps([seed.key, stored_text(content)]).encode()).hexdigest()
    return f"{seed.key[:STEM_CHARACTERS]}~{digest[:8]}"


def _new(session: Session, project: Project, seed: Item, made: Sequence[Content]) -> list[Content]:
    """Without those that the project has, or that no model would be allowed to learn from."""
    texts, mine = [stored_text(each) for each in made], items.published(project)
    known = set(session.scalars(select(Item.text).where(mine, Item.text.in_(texts))))
    others = [each for each in EVALUATION if each != seed.split]
    held_out = session.scalars(select(Item.text).where(mine, Item.split.in_(others))).all()
    modality = project.modality or "text"
    copies = Originals(Items(held_out, {}, modality)).nearly_copied(Items(texts, {}, modality))
    return [made[row] for row in np.flatnonzero(~copies).tolist() if texts[row] not in known]


def _pick(run: Run, contents: Sequence[Content], kinds: Sequence[str], count: int) -> list[Content]:
    with run.read() as (session, project):
        material = Material.read(run.store, session, project)
    model = material.fit(material.lesson)
    run.report(0.5)
    found = Items([stored_text(each) for each in contents], {}, project.modality or "text")
    for name, _ in material.corpus.editions:
        vectors = features.open_encoder(run.store, project, name).encode(contents)
        if weights.is_tuned(name):
            found = replace(found, tuned=vectors)
        else:
            found = replace(found, embeddings={**found.embeddings, name: vectors})
    rows = most_informative(project.task, found, kinds, model.predict(found), count)
    return [contents[row] for row in rows.tolist()]


def _file(rows: Mapping[Content, dict[str, Any]]) -> tuple[str, io.BytesIO]:
    """What a user would upload to add these items, and its name."""
    if all(isinstance(each, str) for each in rows):
        lines = (json.dumps(row | {"text": text}) for text, row in rows.items())
        return "hard cases.jsonl", io.BytesIO("\n".join(lines).encode())
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        listed = []
        for image, row in rows.items():
            assert isinstance(image, bytes)
            name = f"{stored_text(image)[:16]}.{picture_type(image).removeprefix('image/')}"
            archive.writestr(name, image)
            listed.append(json.dumps(row | {"file_name": name}))
        archive.writestr("metadata.jsonl", "\n".join(listed))
    return "hard cases.zip", file
