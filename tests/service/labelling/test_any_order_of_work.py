"""Whatever a team does, in whatever order, the service agrees with a plain record of it."""

import itertools
import os
from collections import Counter

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from sqlalchemy import select, update

from goldloop.errors import Conflict
from goldloop.store.states import GOLD, AssignmentState, ItemState
from goldloop.store.tables import Answer, Assignment, Charge, Item, Label, Project, Review, User
from goldloop.values import from_micros
from tests.support import texts

pytestmark = pytest.mark.no_exploring

# Raise it for a longer search.
EXAMPLES = int(os.environ.get("EXAMPLES", "6"))
ANSWER_PRICE, REVIEW_PRICE = 2, 3
PEOPLE = st.integers(0, 2)
LABELS = st.sampled_from(texts.CLASSES)
# Counted back from the newest assignment, so that several things happen to the same one.
RECENT = st.integers(0, 5)
once_leased = precondition(lambda self: self.leases)


class Team(RuleBasedStateMachine):
    def __init__(self, site, name):
        super().__init__()
        self.site, self.name = site, name
        self.leases = []
        # The ids of the assignments that are surely still held, and so promised their pay.
        self.held = set()
        # By person and item: the standing answer, and what must or may have been paid for.
        self.said, self.promised, self.answered, self.reviewed = {}, set(), set(), set()
        self.gold = {}
        self.record = []

    @initialize(
        budget=st.sampled_from([12, 25, None]),
        opinions=st.integers(1, 2),
        test_size=st.sampled_from([3, 0]),
    )
    def start(self, **terms):
        prices = {"answer_price": ANSWER_PRICE, "review_price": REVIEW_PRICE}
        self.project = self.site.project(15, self.name, test_share=0.3, **prices, **terms)
        self.project.round(15)
        self.class_names = {it["id"]: it["name"] for it in self.project.get("")["classes"]}
        self.opinions = terms["opinions"]
        roles = {"a": "annotator", "b": "annotator", "c": "reviewer", "d": "reviewer"}
        self.names = [f"{self.name}{each}" for each in roles]
        self.apis = list(map(self.project.person, self.names, roles.values(), strict=True))
        for person in range(3):
            self.lease(person, 1, resume=False)

    def pick(self, back):
        person, id_, item = self.leases[-1 - back % len(self.leases)]
        return self.apis[person], id_, (self.names[person], item)

    def accepted(self, call, *arguments, **body):
        try:
            call(*arguments, **body)
        except Conflict:
            return False
        return True

    @rule(person=PEOPLE, count=st.integers(1, 3), resume=st.booleans())
    def lease(self, person, count, resume):
        taken = self.project.take(self.apis[person], count, resume=resume)
        assert len(taken) <= count
        for each in taken:
            item = each["item"]["id"]
            if (lease := (person, each["id"], item)) in self.leases:
                assert resume
                continue
            holders = [who for who, id_, it in self.leases if it == item and id_ in self.held]
            assert person not in holders
            assert len(holders) < self.opinions
            assert (self.names[person], item) not in self.said
            assert item not in self.gold
            self.leases.append(lease)
            self.held.add(each["id"])

    @once_leased
    @rule(back=RECENT, label=LABELS, times=st.integers(1, 2))
    def answer(self, back, label, times):
        api, id_, whose = self.pick(back)
        for _ in range(times):
            if not self.accepted(api.put, f"/assignments/{id_}/answer", label=label):
                assert whose[1] in self.gold
                return
        if id_ in self.held and whose not in self.answered:
            self.promised.add(whose)
        self.held.discard(id_)
        self.answered.add(whose)
        self.said[whose] = label

    @once_leased
    @rule(back=RECENT)
    def undo(self, back):
        api, id_, whose = self.pick(back)
        with self.site.store.read() as session:
            had_answer = session.get_one(Assignment, id_).state == AssignmentState.ANSWERED
        if self.accepted(api.call, "DELETE", f"/assignments/{id_}/answer") and had_answer:
            self.said.pop(whose, None)
            self.held.add(id_)
        else:
            assert not had_answer

    @once_leased
    @rule(back=RECENT, how=st.sampled_from(["skip", "flag"]))
    def pass_on(self, back, how):
        api, id_, _ = self.pick(back)
        if self.accepted(api.put, f"/assignments/{id_}/{how}"):
            self.held.discard(id_)

    @once_leased
    @rule(back=RECENT, noticed=st.booleans())
    def expire(self, back, noticed):
        _, id_, _ = self.pick(back)
        with self.site.store.write() as session:
            session.execute(update(Assignment).filter_by(id=id_).values(expires_at=0))
        self.held.discard(id_)
        if noticed:
            self.site.worker_alive()

    @once_leased
    @rule(back=RECENT, reviewer=st.integers(2, 3), label=LABELS | st.none())
    def review(self, back, reviewer, label):
        item = self.pick(back)[2][1]
        verdict = {"label": label} if label else {"exclude": True}
        if not self.accepted(self.project.gold, item, self.apis[reviewer], **verdict):
            assert self.project.get("")["budget"] is not None
        elif self.gold.get(item, "") != label:
            self.gold[item] = label
            self.reviewed.add((self.names[reviewer], item))

    @once_leased
    @rule(back=RECENT)
    def send_back(self, back):
        self.apis[3].post(self.project.path("/replies"), item=self.pick(back)[2][1], reply="Again")

    @rule(more=st.integers(-2, 8))
    def change_budget(self, more):
        spent = self.project.get("/progress")["spent"]
        changed = self.accepted(self.project.change, budget=max(spent + more, 0))
        assert not (changed and more < 0 < spent)

    @invariant()
    def each_is_paid_once_and_within_the_budget(self):
        self.project.check_books()
        mine = select(User.name, Item.key, Charge.amount).select_from(Charge).join(User)
        mine = mine.where(User.name.in_(self.names))
        with self.site.store.read() as session:
            answers = session.execute(
                mine.join(Assignment, Assignment.id == Charge.assignment_id).join(
                    Item, Item.id == Assignment.item_id
                )
            ).all()
            reviews = session.execute(
                mine.join(Review, Review.id == Charge.review_id).join(
                    Item, Item.id == Review.item_id
                )
            ).all()
        paid = Counter((name, item, from_micros(amount)) for name, item, amount in answers)
        least, most = (
            Counter((*whose, ANSWER_PRICE) for whose in each)
            for each in (self.promised, self.answered)
        )
        assert least <= paid <= most
        paid = Counter((name, item, from_micros(amount)) for name, item, amount in reviews)
        assert paid == Counter((*whose, REVIEW_PRICE) for whose in self.reviewed)

    @invariant()
    def labels_follow_the_standing_answers_and_reviews(self):
        with self.site.store.read() as session:
            mine = {"project_id": session.scalar(select(Project.id).filter_by(name=self.name))}
            items = session.execute(
                select(Item).filter_by(**mine).add_columns(Label).outerjoin(Label)
            ).all()
            leases = session.scalars(select(Assignment).filter_by(**mine)).all()
            answers = select(Answer.id, Answer.value).filter_by(**mine).order_by(Answer.id)
            before, self.record = self.record, session.execute(answers).all()
        assert self.record[: len(before)] == before
        out = [each for each in leases if each.state == AssignmentState.OPEN]
        assert self.held <= {each.id for each in out}
        assert not any(each.reserved for each in leases if each not in out)
        for item, label in items:
            said = {value for (_, key), value in self.said.items() if key == item.key}
            expected = {self.gold[item.key]} - {None} if item.key in self.gold else said
            assert bool(label) == bool(expected) == (item.state == ItemState.LABELLED)
            if label:
                assert self.class_names[label.accepted[0]] in expected
                assert (label.tier in GOLD) == (item.key in self.gold)
            elif item.key not in self.gold:
                is_out = any(each.item_id == item.id for each in out)
                assert is_out or item.state != ItemState.LEASED


def test_answers_labels_and_the_ledger_agree_after_any_order_of_work(site):
    names = (f"p{number}" for number in itertools.count())
    run_state_machine_as_test(
        lambda: Team(site, next(names)),
        settings=settings(
            derandomize=True,
            max_examples=EXAMPLES,
            stateful_step_count=50,
            deadline=None,
            # Shrinking a failure would take minutes.
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        ),
    )
