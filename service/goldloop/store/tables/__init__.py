"""The tables."""

from goldloop.store.tables.atlas import Atlas
from goldloop.store.tables.audit import Event
from goldloop.store.tables.base import Base
from goldloop.store.tables.checks import Checkup, Finding, FindingItem, Score
from goldloop.store.tables.items import (
    Attribute,
    Exclusion,
    Features,
    Import,
    Item,
    Segment,
    StaleItem,
)
from goldloop.store.tables.jobs import Job, Round, Worker
from goldloop.store.tables.labelling import (
    Answer,
    Assignment,
    AuditItem,
    Certification,
    Charge,
    Flag,
    Label,
    Order,
    PilotItem,
    Review,
)
from goldloop.store.tables.people import Member, SignIn, Source, Token, User
from goldloop.store.tables.projects import Delivery, Disclosure, Project, Webhook
from goldloop.store.tables.receipts import Receipt
from goldloop.store.tables.releases import Release
from goldloop.store.tables.streams import Arrival, Period, Stream
from goldloop.store.tables.taxonomy import Class, Revision

__all__ = [
    "Answer",
    "Arrival",
    "Assignment",
    "Atlas",
    "Attribute",
    "AuditItem",
    "Base",
    "Certification",
    "Charge",
    "Checkup",
    "Class",
    "Delivery",
    "Disclosure",
    "Event",
    "Exclusion",
    "Features",
    "Finding",
    "FindingItem",
    "Flag",
    "Import",
    "Item",
    "Job",
    "Label",
    "Member",
    "Order",
    "Period",
    "PilotItem",
    "Project",
    "Receipt",
    "Release",
    "Review",
    "Revision",
    "Round",
    "Score",
    "Segment",
    "SignIn",
    "Source",
    "StaleItem",
    "Stream",
    "Token",
    "User",
    "Webhook",
    "Worker",
]
