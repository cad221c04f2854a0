"""The findings of the checks: listing them, fixing them, and setting them aside.

Whether one is fixed is read from its items, so that a fix made anywhere else counts too.
"""

from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator
from sqlalchemy import ColumnElement, case, exists, func, select, update
from sqlalchemy.orm import Session, aliased

from goldloop.errors import Conflict, NotFound
from goldloop.labelling import history
from goldloop.scheme import classes
from goldloop.store.states import ItemState
from goldloop.store.tables import Finding, FindingItem, Flag, Item, Label, Project, Review
from goldloop.values import Input, View
from goldloop.workshop import bulk, checkups
from goldloop.workshop.checkups import Checked

SHOWN_ITEMS = 6
MAX_NAMED = 1_000

Fix = Literal["exclude", "review"]
State = Literal["open", "fixed", "dismissed"]
Kind = Literal[
    "leak",
    "conflict",
    "label_error",
    "contradiction",
    "unlearned",
    "schema",
    "duplicate",
    "near_duplicate",
    "length_outlier",
    "outlier",
    "imbalance",
]
OF_LEARNABILITY: tuple[Kind, ...] = ("contradiction", "unlearned")


class About(NamedTuple):
    title: str
    meaning: str
    fix: Fix | None = "review"
    remedy: str = "Send to review"


_COPIES = "One copy stays for each label: held out before Train, then Gold, then the oldest."
KINDS: dict[Kind, About] = {
    "leak": About(
        "Leaks",
        "Copies of held-out items, which would flatter a score. A sealed Test item is never shown.",
        "exclude",
        "Exclude the copies",
    ),
    "conflict": About(
        "Conflicts", "The same input with different labels. Those in the minority go to review."
    ),
    "label_error": About(
        "Likely label errors",
        "A model that has not seen the label gives another answer. The likeliest come first: "
        "further down, and while labels are few, it is often the model that is wrong.",
    ),
    "contradiction": About(
        "Contradictions",
        "The learnability test could not fit these: they look alike, and their labels differ.",
    ),
    "unlearned": About(
        "Not learned",
        "The learnability test taught these labels, and the other labels outweighed them.",
    ),
    "schema": About("Schema faults", "Items or labels that are not well formed."),
    "duplicate": About(
        "Duplicates", f"The same input again. {_COPIES}", "exclude", "Exclude the extra copies"
    ),
    "near_duplicate": About(
        "Near-duplicates",
        f"Almost the same input. {_COPIES}",
        "exclude",
        "Exclude the extra copies",
    ),
    "length_outlier": About("Odd lengths", "Far longer or shorter than the rest."),
    "outlier": About("Outliers", "Far from every other item."),
    "imbalance": About(
        "Imbalance",
        "Classes with few labels. Find more like one of their items, and queue those.",
        None,
        "",
    ),
}


class Query(Input):
    kind: Kind | None = None
    """If left out, the first kind that has any."""
    state: State = "open"
    count: Annotated[int, Field(ge=1, le=500)] = 20
    offset: Annotated[int, Field(ge=0, le=10**9)] = 0


class Choice(Input):
    """Some findings by id, or all of a kind."""

    ids: (
        Annotated[
            list[Annotated[int, Field(ge=1, lt=2**63)]], Field(min_length=1, max_length=MAX_NAMED)
        ]
        | None
    ) = None
    kind: Kind | None = None

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if (self.ids is None) == (self.kind is None):
            raise ValueError("give either ids or a kind")
        return self


class Fixing(Choice):
    action: Fix | None = None
    """In place of their own fix."""


class Dismissal(Choice):
    dismissed: bool = True
    """False brings them back."""


class Dismissed(View):
    changed: int


class Member(history.LabelView):
    blamed: bool
    """Whether the fix acts on it."""


class FindingView(View):
    id: int
    kind: str
    message: str
    suggested: str | None
    score: float
    fix: Fix | None
    size: int
    items: list[Member]
    """The first few of `size`."""


class Findings(View):
    checked: Checked | None
    unchecked: int
    """Items that have been added since."""
    counts: dict[Kind, int]
    """Of the findings in the state that was asked for."""
    kind: Kind | None
    findings: list[FindingView]


def _pending() -> ColumnElement[bool]:
    """Of a finding's item: the fix has yet to reach it."""
    sent = exists().where(
        Flag.item_id == Item.id, Flag.open | (Flag.created_at > Finding.created_at)
    )
    decided = exists().where(Review.item_id == Item.id, Review.created_at > Finding.created_at)
    unseen = ~sent.correlate_except(Flag) & ~decided.correlate_except(Review)
    in_play = Item.state != ItemState.EXCLUDED
    return FindingItem.blamed & in_play & ((Finding.fix == "exclude") | unseen)


def _stands() -> ColumnElement[bool]:
    """It takes two to conflict, and a copy is extra only while the one to keep is there."""
    member, item = aliased(FindingItem), aliased(Item)
    gone = (
        select(func.count())
        .select_from(member)
        .join(item, item.id == member.item_id)
        .where(member.finding_id == Finding.id, item.state == ItemState.EXCLUDED)
        .correlate(Finding)
    )
    return case(
        (Finding.size == 1, True),
        (Finding.fix == "exclude", gone.where(~member.blamed).scalar_subquery() == 0),
        (
            Finding.kind.in_(["conflict", "contradiction"]),
            gone.scalar_subquery() < Finding.size - 1,
        ),
        else_=True,
    )


def _in_state(state: State) -> ColumnElement[bool]:
    if state == "dismissed":
        return Finding.dismissed.is_(True)
    left = select(FindingItem.item_id).join(Item).where(FindingItem.finding_id == Finding.id)
    unfixed = Finding.fix.is_(None) | (
        left.where(_pending()).correlate(Finding).exists() & _stands()
    )
    return ~Finding.dismissed & (unfixed if state == "open" else ~unfixed)


def counts(session: Session, project: Project, state: State = "open") -> dict[Kind, int]:
    mine = select(Finding.kind, func.count()).where(Finding.project_id == project.id)
    found = dict(session.execute(mine.where(_in_state(state)).group_by(Finding.kind)).all())
    return {kind: found[kind] for kind in KINDS if kind in found}


def unheeded(session: Session, project: Project) -> bool:
    """Whether some findings can be fixed, and none has been fixed or dismissed."""
    mine = select(Finding.id).where(Finding.project_id == project.id, Finding.fix.is_not(None))
    first = mine.limit(1)
    return bool(session.scalar(first)) and not session.scalar(first.where(~_in_state("open")))


def listed(session: Session, project: Project, query: Query) -> Findings:
    by_kind, checked = counts(session, project, query.state), Checked.read(session, project)
    kind, scheme = query.kind or next(iter(by_kind), None), classes.scheme(session, project)
    rows = session.scalars(
        select(Finding)
        .where(Finding.project_id == project.id, Finding.kind == kind, _in_state(query.state))
        .order_by(Finding.score.desc(), Finding.id)
        .limit(query.count)
        .offset(query.offset)
    )
    return Findings(
        checked=checked,
        unchecked=checkups.sizes(session, project)[0] - (checked.items if checked else 0),
        counts=by_kind,
        kind=kind,
        findings=[_view(session, project, scheme, row) for row in rows.all()],
    )


def _view(session: Session, project: Project, scheme: classes.Scheme, row: Finding) -> FindingView:
    """Both sides are shown, however many items one of them has."""
    members: list[Member] = []
    for blamed, room in ((False, SHOWN_ITEMS // 2), (True, SHOWN_ITEMS)):
        side = (
            select(Item, Label)
            .join_from(FindingItem, Item)
            .outerjoin(Label)
            .where(FindingItem.finding_id == row.id, FindingItem.blamed == blamed)
            .order_by(FindingItem.item_id)
        )
        members += [
            Member(**dict(history.view(project, scheme, item, label)), blamed=blamed)
            for item, label in session.execute(side.limit(room - len(members)))
        ]
    own = {name: getattr(row, name) for name in FindingView.model_fields if name != "items"}
    return FindingView(**own, items=members)


def _chosen(session: Session, project: Project, choice: Choice) -> Sequence[ColumnElement[bool]]:
    mine = Finding.project_id == project.id
    if choice.ids is None:
        return mine, Finding.kind == choice.kind
    known = session.scalars(select(Finding.id).where(mine, Finding.id.in_(choice.ids)))
    if missing := set(choice.ids).difference(known):
        raise NotFound(f"There is no finding {min(missing)}. A later check may have cleared it.")
    return mine, Finding.id.in_(choice.ids)


def remedy(session: Session, project: Project, fixing: Fixing) -> tuple[bulk.Action, list[int]]:
    """What fixes the open ones among some findings, and the items to do it to, the worst first."""
    chosen = (*_chosen(session, project, fixing), ~Finding.dismissed)
    kinds = set(session.scalars(select(Finding.kind).where(*chosen).distinct()))
    about = [KINDS[kind] for kind in KINDS if kind in kinds or kind == fixing.kind]
    fixes = {each.fix and (fixing.action or each.fix) for each in about}
    if not fixes:
        raise Conflict("A dismissed finding is not fixed. Bring it back first.")
    if None in fixes:
        raise Conflict("No item is to blame for an imbalance. Label more of the rare classes.")
    if len(fixes) > 1:
        raise Conflict("These findings have different fixes. Fix one kind at a time.")
    standing = select(Finding.id).where(*chosen, _stands())
    blamed = select(FindingItem.item_id).join(Item).join(Finding).where(_pending())
    blamed = blamed.where(Finding.id.in_(standing.correlate(None)))
    worst_first = blamed.order_by(Finding.score.desc(), Finding.id, Item.id)
    item_ids = dict.fromkeys(session.scalars(worst_first))
    note = f"Found by the checks: {', '.join(each.title.lower() for each in about)}."
    return bulk.Action(action=fixes.pop(), note=note), list(item_ids)


def dismiss(session: Session, project: Project, given: Dismissal) -> Dismissed:
    before = _in_state("open" if given.dismissed else "dismissed")
    changing = update(Finding).where(*_chosen(session, project, given), before)
    done = session.connection().execute(changing.values(dismissed=given.dismissed))
    return Dismissed(changed=done.rowcount)
