"""The predictor's one route. It listens at once, and loads torch with the first model."""

import hmac
import logging
from typing import TYPE_CHECKING

from werkzeug import Request, Response

from goldloop.api.shared import Problem, json_response
from goldloop.errors import NotSignedIn, Refusal
from goldloop.models.inquiries import Question, Reply
from goldloop.operating.logs import facts
from goldloop.store import Store
from goldloop_workers.predictor.shelf import Shelf, Wanted

if TYPE_CHECKING:
    from goldloop_workers.predictor.answering import Loaded

log = logging.getLogger(__name__)


class Predictor:
    def __init__(self, store: Store) -> None:
        self.store, self.shelf = store, Shelf(self._load)

    def _load(self, wanted: Wanted) -> Loaded:
        from goldloop_workers.predictor import answering

        return answering.load(self.store, wanted)

    def respond(self, request: Request) -> Response:
        try:
            return json_response(self._answer(request))
        except Refusal as refusal:
            log.info("Request refused", extra=facts(status=refusal.status))
            return json_response(Problem(error=str(refusal)), refusal.status)
        except Exception as error:
            log.exception("A prediction failed")
            cause = f"The predictor failed: {type(error).__name__}: {str(error)[:500]}"
            return json_response(Problem(error=cause), 500)

    def admits(self, authorization: str) -> bool:
        expected = f"Bearer {self.store.settings.predictor_secret}".encode()
        return hmac.compare_digest(authorization.encode(), expected)

    def _answer(self, request: Request) -> Reply:
        if not self.admits(request.headers.get("Authorization", "")):
            raise NotSignedIn(
                "The predictor answers only the service. "
                "Give both the same GOLDLOOP_PREDICTOR_SECRET."
            )
        question = Question.model_validate_json(request.get_data())
        wanted = Wanted(question.project_id, question.round, question.version)
        loaded = self.shelf.get(wanted, exact=question.exact, wait=question.wait)
        from goldloop_workers.predictor import answering

        return answering.answer(self.store, loaded, question)
