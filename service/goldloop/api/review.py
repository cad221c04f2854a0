"""The reviewer's routes."""

from goldloop.api.shared import Done, ItemPath, ProjectPath, Routes
from goldloop.labelling import flags, history, review_queue, reviews
from goldloop.languages import translate, translate_note
from goldloop.people.access import Rule, caller, reading, writing
from goldloop.pool import items

route = Routes("review")


@route("GET", "/projects/<project>/reviews", Rule.REVIEW)
def get_review_queue(path: ProjectPath, query: review_queue.QueueQuery) -> review_queue.ReviewQueue:
    """List what to review next: flags, the test sample, audits, and doubtful labels."""
    with reading() as (session, project):
        queue = review_queue.next_cases(session, project, caller().user.id, query)
    for case in queue.cases:
        case.reason = translate(case.reason)
        for flag in case.flags:
            flag.note = translate_note(flag.note)
    return queue


@route("POST", "/projects/<project>/reviews", Rule.REVIEW)
def post_reviews(path: ProjectPath, body: reviews.Rulings) -> reviews.Reviewed:
    """Review several items. If one is refused, none is reviewed."""
    with writing() as (session, project):
        return reviews.review_many(session, project, caller().user.id, body)


@route("PUT", "/projects/<project>/items/<path:item>/gold", Rule.REVIEW)
def put_gold(path: ItemPath, body: reviews.Gold) -> Done:
    """Make an item's label Gold. A repeat changes nothing."""
    with writing() as (session, project):
        reviews.review(session, project, caller().user.id, path.item, body)
    return Done()


@route("POST", "/projects/<project>/replies", Rule.REVIEW)
def send_back(path: ProjectPath, body: reviews.SendBack) -> Done:
    """Reply to an item's flags without deciding its label."""
    with writing() as (session, project):
        item = items.get(session, project, body.item)
        flags.send_back(session, project, item, caller().user.id, body.reply)
    return Done()


@route("GET", "/projects/<project>/labels", Rule.REVIEW)
def list_labels(path: ProjectPath, query: history.LabelsQuery) -> history.Labels:
    """Page through the labels."""
    with reading() as (session, project):
        return history.page(session, project, query)


@route("GET", "/projects/<project>/history", Rule.REVIEW)
def get_history(path: ProjectPath, query: history.HistoryQuery) -> history.History:
    """Read everything that has been said of one item."""
    with reading() as (session, project):
        return history.of_item(session, project, query.item, caller().user.id)
