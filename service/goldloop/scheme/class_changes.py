"""The ways to change the classes. Each is made within `class_writing.revising`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import Field, StringConstraints, model_validator
from sqlalchemy import update
from sqlalchemy.orm import Session

from goldloop.errors import Refusal
from goldloop.scheme import class_writing, classes, revisions, taxonomy_yaml
from goldloop.scheme.classes import (
    MAX_CLASSES,
    MAX_SLOTS,
    ClassInput,
    ClassView,
    NamedClass,
    Scheme,
)
from goldloop.scheme.lineage import UNMARKED
from goldloop.scheme.revisions import quoted
from goldloop.settings import MAX_YAML
from goldloop.store.tables import Class, Project, Revision
from goldloop.tasks import TASKS
from goldloop.tasks.marks import class_id
from goldloop.values import Input, Name, Note
from goldloop.words import class_key, phrase

Several = Annotated[list[NamedClass], Field(min_length=1, max_length=MAX_CLASSES)]


@dataclass(frozen=True)
class Draft:
    """A change that is being made."""

    session: Session
    project: Project
    scheme: Scheme
    revision: Revision

    def find(self, name: str) -> ClassView:
        return self.scheme.classes[self.scheme.places[class_id(name, self.scheme.ids)]]

    def kept(self) -> dict[int, ClassInput]:
        """Today's classes, each of which stays as it is until it is edited here."""
        return {each.id: ClassInput(id=each.id, name=each.name) for each in self.scheme.classes}

    def family(self, head: int) -> set[int]:
        children = (child for child, parent in self.scheme.parents.items() if parent == head)
        return {head}.union(*map(self.family, children))

    def write(self, wanted: Iterable[ClassInput], heirs: dict[int, str] | None = None) -> None:
        class_writing.rewrite(self.session, self.project, list(wanted), heirs)

    def recall(self, class_ids: set[int], reason: str) -> None:
        """Send back the labels of these classes, and of any that were merged into them."""
        heirs = self.scheme.lineage.heirs
        merged = {
            each for each in heirs if heirs[each] in class_ids
        } - self.scheme.lineage.dissolved
        self.revision.recalled, self.revision.reason = sorted(class_ids | merged), reason


def _new(given: Sequence[ClassInput]) -> Sequence[ClassInput]:
    if any(each.id for each in given):
        raise Refusal("A new class has no id yet.")
    return given


class Add(Input):
    classes: Several
    review_none: bool = False
    """Send the None class's items back to review, with those that have no labels or spans."""

    def make(self, draft: Draft) -> None:
        draft.write([*draft.kept().values(), *_new(self.classes)])
        if self.review_none:
            none = classes.none_class(draft.project, draft.scheme)
            recalled = draft.family(none) if none else set()
            recalled |= set() if TASKS[draft.project.task].EXACT else {UNMARKED}
            if not recalled:
                raise Refusal("This project has no None class to send back. Choose one first.")
            names = quoted([each.name for each in self.classes[:10]])
            draft.recall(
                recalled, phrase("Items of no class may belong to the new %(names)s.", names=names)
            )


class Edit(Input):
    name: Name
    to: ClassInput
    """The class from now on. Fields that are left out stay as they are."""

    def make(self, draft: Draft) -> None:
        found = draft.find(self.name).id
        draft.write((draft.kept() | {found: self.to.model_copy(update={"id": found})}).values())


class Rename(Input):
    name: Name
    to: Name

    def make(self, draft: Draft) -> None:
        Edit(name=self.name, to=ClassInput(name=self.to)).make(draft)


class Remove(Input):
    """Only until labelling begins."""

    name: Name

    def make(self, draft: Draft) -> None:
        wanted = draft.kept()
        del wanted[draft.find(self.name).id]
        draft.write(wanted.values())


class Merge(Input):
    classes: Annotated[list[Name], Field(min_length=1, max_length=MAX_CLASSES)]
    into: Name
    """A class, or a new name for the first of them."""
    definition: Note | None = None

    def make(self, draft: Draft) -> None:
        scheme, wanted = draft.scheme, draft.kept()
        exists = class_key(self.into) in map(class_key, scheme.names.values())
        names = [self.into] * exists + self.classes
        target, *others = {each.id: each for each in map(draft.find, names)}.values()
        if not others:
            raise Refusal("A merge needs two different classes.")
        name, gone = target.name if exists else self.into, {each.id for each in others}
        slots = {class_key(slot): slot for each in (target, *others) for slot in each.slots}
        if len(slots) > MAX_SLOTS:
            raise Refusal(
                f"Together they have {len(slots)} slots, and a class can have {MAX_SLOTS}."
            )
        # The merged class stands where the highest of its own line stood.
        above, parent = target.id, scheme.parents.get(target.id)
        while above := scheme.parents.get(above, 0):
            parent = scheme.parents.get(above) if above in gone else parent
        for child, of in scheme.parents.items():
            if of in gone:
                wanted[child].parent = name
        examples = dict.fromkeys(text for each in (target, *others) for text in each.examples)
        wanted[target.id] = ClassInput(
            id=target.id,
            name=name,
            parent=scheme.names[parent] if parent else None,
            definition=self.definition,
            examples=list(examples)[: classes.MAX_EXAMPLES],
            slots=list(slots.values()),
        )
        draft.write(
            (wanted[each] for each in wanted if each not in gone), dict.fromkeys(gone, name)
        )
        draft.revision.reached = 0


class Split(Input):
    name: Name
    into: Several
    """The parts. Among siblings, the class's own name keeps it as one of them."""
    subclasses: bool = False
    """Keep the class as the parent of its parts."""

    def make(self, draft: Draft) -> None:
        whole, wanted = draft.find(self.name), list(draft.kept().values())
        stays = any(class_key(each.name) == class_key(whole.name) for each in self.into)
        if self.subclasses and stays:
            raise Refusal(f"A subclass of {whole.name!r} needs a name of its own.")
        if not self.subclasses and len(self.into) < 2:
            raise Refusal("A split into siblings needs two parts or more.")
        family, dissolves = draft.family(whole.id), not (stays or self.subclasses)
        if dissolves and whole.id == classes.none_class(draft.project, draft.scheme):
            raise Refusal(
                "The None class must stay. Split it into subclasses, or keep it as a part."
            )
        if dissolves and len(family) > 1:
            raise Refusal(f"{whole.name!r} has subclasses. Move them first, or keep it as a part.")
        inherited = {
            "parent": whole.name if self.subclasses else whole.parent,
            "slots": whole.slots,
        }
        parts = [
            ClassInput(**inherited | each.model_dump(exclude_none=True)) for each in _new(self.into)
        ]
        # New classes go last, so that the others keep their keys. One takes the freed place.
        first = next(
            (each for each in parts if class_key(each.name) == class_key(whole.name)), None
        )
        if not self.subclasses:
            wanted[draft.scheme.places[whole.id]] = parts.pop(parts.index(first) if first else 0)
        draft.write(wanted + parts, {whole.id: self.into[0].name} if dissolves else None)
        names = {
            "name": quoted(whole.name),
            "parts": quoted([each.name for each in self.into[:10]]),
        }
        reason = phrase("%(name)s was split into %(parts)s.", **names)
        if self.subclasses:
            reason = phrase("%(name)s was split into the subclasses %(parts)s.", **names)
        implied = family if TASKS[draft.project.task].HIERARCHICAL else {whole.id}
        draft.recall(implied, reason)
        if dissolves:
            split = update(Class).where(
                Class.project_id == draft.project.id, Class.id.in_(draft.revision.recalled or ())
            )
            draft.session.execute(split.values(was_split=True))


class Narrow(Input):
    name: Name
    definition: Annotated[Note, Field(min_length=1)]
    """What the class covers from now on."""

    def make(self, draft: Draft) -> None:
        found = draft.find(self.name)
        Edit(name=self.name, to=ClassInput(name=found.name, definition=self.definition)).make(draft)
        reason = phrase(
            "%(name)s was narrowed to %(definition)s.",
            name=quoted(found.name),
            definition=quoted(self.definition),
        )
        draft.recall(draft.family(found.id), reason)


class NoneClass(Input):
    name: Name | None
    """Null goes by name, such as None or oos."""

    def make(self, draft: Draft) -> None:
        draft.project.none_class = self.name and draft.find(self.name).name


class Yaml(Input):
    text: Annotated[str, StringConstraints(max_length=MAX_YAML)]

    def make(self, draft: Draft) -> None:
        document = taxonomy_yaml.read(self.text, draft.scheme)
        revisions.require_latest(draft.session, draft.project, document.version)
        draft.write(document.classes)
        draft.project.none_class = document.none_class


class Change(Input):
    """One change, in the field that names its kind."""

    version: int | None = None
    """The version that it was made to. It is refused if there is a later one."""
    add: Add | None = None
    edit: Edit | None = None
    rename: Rename | None = None
    remove: Remove | None = None
    merge: Merge | None = None
    split: Split | None = None
    narrow: Narrow | None = None
    none_class: NoneClass | None = None
    yaml: Yaml | None = None

    @model_validator(mode="after")
    def _one(self) -> Self:
        if sum(isinstance(value, Input) for _, value in self) != 1:
            raise ValueError(f"give one of {', '.join(list(Change.model_fields)[1:])}")
        return self

    def make(self, draft: Draft) -> None:
        next(value for _, value in self if hasattr(value, "make")).make(draft)
