"""Slots: what an answer says besides its class, as `negated` does in Move(negated)."""

from collections.abc import Iterable, Sequence

from goldloop.errors import Refusal
from goldloop.scheme.classes import Scheme
from goldloop.tasks import TASKS, Value
from goldloop.words import class_key, phrase

# The slots that are set. None where nobody has said, which is not the same as none being set.
Slots = list[str] | None


def names(scheme: Scheme) -> list[str]:
    """Classes that give a slot the same name share it, and the model learns it from all of them."""
    return _distinct(name for each in scheme.classes for name in each.slots)


def _distinct(found: Iterable[str]) -> list[str]:
    return list({class_key(name): name for name in reversed(list(found))}.values())[::-1]


def offered(scheme: Scheme, values: Iterable[Value]) -> list[str]:
    """The slots of the classes in these answers. A subclass has those of its parent."""
    if not scheme.slotted:
        return []
    marks = (mark for value in values for mark in TASKS[scheme.task].marks(value))
    theirs = {class_key(name) for each, *_ in marks for name in scheme.slotted.get(each, ())}
    return [name for name in names(scheme) if class_key(name) in theirs]


def within(scheme: Scheme, values: Iterable[Value], slots: Slots) -> Slots:
    """Those of the slots that go with these answers."""
    if slots is None or not (possible := offered(scheme, values)):
        return None
    said = set(map(class_key, slots))
    return [name for name in possible if class_key(name) in said]


def parse(scheme: Scheme, values: Sequence[Value], given: Slots) -> Slots:
    kept = within(scheme, values, given)
    for name in given or ():
        if class_key(name) not in map(class_key, kept or ()):
            raise Refusal(
                phrase("This answer's class has no slot %(name)s.", name=repr(name[:200]))
            )
    return kept


def vote(said: Sequence[list[str]]) -> Slots:
    """A tie sets a slot: people overlook more of them than they invent."""
    named = _distinct(name for each in said for name in each)
    kept = [name for name in named if 2 * sum(name in each for each in said) >= len(said)]
    return kept if said else None
