"""Erasing an item's content for good. A job does it, while no other job of the project runs."""

from sqlalchemy.orm import Session

from goldloop import jobs
from goldloop.pool import items
from goldloop.store.tables import Job, Project
from goldloop.values import Input, ItemId

# What stands in the place of a text, a note or a quotation.
ERASED = "[erased]"


class Erasure(Input):
    item: ItemId
    copies: bool = True
    """Also erase the items that have just the same text, record or image."""


def start(session: Session, project: Project, user_id: int, wanted: Erasure) -> Job:
    """The job knows the item by its number here, since its own id may be what is to go."""
    item = items.get(session, project, wanted.item)
    given = {"item_id": item.id, "copies": wanted.copies, "user_id": user_id}
    return jobs.submit(session, project, jobs.Kind.ERASE, "Erase an item", **given)
