"""Work that a job has done on Modal. Its row holds the call's id for the next worker."""

import logging
import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import safetensors.numpy
from sqlalchemy import select

from goldloop import jobs
from goldloop.errors import Refusal
from goldloop.store import Store
from goldloop.store.states import JobState
from goldloop.store.tables import Job, Project
from goldloop.values import DAY
from goldloop_workers.jobs.running import Run, Superseded
from goldloop_workers.learning.features.readers import PIXELS
from goldloop_workers.learning.finetuning.finetune import Examples, Training
from goldloop_workers.learning.items import Embeddings, of_arrays
from goldloop_workers.learning.learners import Encoder
from goldloop_workers.remote import calls
from goldloop_workers.remote.calls import Message

POLL_SECONDS = 2.0
# A call goes on while Modal cannot be reached, so a job waits this long for it to come back.
OUTAGE_SECONDS = 300
# A smaller import is encoded here, where it need not wait for a container to start.
FEWEST_ITEMS = 1_000

log = logging.getLogger(__name__)


class _Expired(Refusal):
    """Modal no longer has the call's result."""


def _sdk() -> Any:
    # The SDK reads this at each call, and then neither sends nor loads a pickle.
    os.environ["MODAL_ALLOW_PICKLE"] = "0"
    try:
        import modal
        from modal.config import config

        # An older SDK has no such setting, and would pickle.
        config.get("allow_pickle")
    except (ImportError, KeyError) as error:
        cause = "GOLDLOOP_MODAL_APP is set, so this worker needs `pip install 'modal>=1.7.1'`."
        raise Refusal(cause) from error
    return modal


def suits(run: Run, encoder: Encoder, items: int) -> bool:
    return bool(run.store.settings.modal_app) and encoder.name != PIXELS and items >= FEWEST_ITEMS


def encode(
    run: Run, project: Project, encoder: Encoder, contents: Sequence[Any], shard: str
) -> Embeddings:
    reply = _ask(run, project, encoder, "encode", shard, {"contents": list(contents)})
    vectors = of_arrays(safetensors.numpy.load(reply["arrays"]))
    if len(vectors) != len(contents):
        raise Refusal(f"Modal gave {len(vectors):,} embeddings for {len(contents):,} items.")
    return vectors


def fine_tune(
    run: Run, project: Project, start: Encoder, examples: Examples, target: Path, note: Message
) -> tuple[Training, Message]:
    """Also returns the `note` of the attempt that made the call, whose labels it learned from."""
    given = calls.pack(examples) | {"note": note}
    reply = _ask(run, project, start, "fine_tune", "training", given)
    calls.write_model(reply["files"], target)
    done = reply["training"]
    return Training(**done | {"device": f"{done['device']} at Modal"}), reply["note"]


def _ask(
    run: Run, project: Project, encoder: Encoder, function: str, work: str, given: Message
) -> Message:
    """`work` names what is asked for, in the same way in each attempt."""
    modal, reply = _sdk(), None
    request = calls.describe(encoder, project.modality or "text", project.task) | given

    def call(request: Message) -> Message:
        deployed = modal.Function.from_name(run.store.settings.modal_app, function)
        return _attend(run, deployed.spawn(request).object_id, work)

    with run.write() as (_, _, job):
        earlier = job.arguments.get("call")
    try:
        if earlier and earlier["work"] == work:
            with suppress(_Expired):
                reply = _attend(run, earlier["id"], work)
        elif earlier and earlier == run.arguments.get("call"):
            _cancel(earlier["id"])
        reply = reply or call(request)
        if "lacking" in reply:
            reply = call(request | {"files": calls.read_model(Path(encoder.name))})
    except modal.exception.FunctionCallError as error:
        raise Refusal(f"It failed on Modal: {error.exception_repr[:500]}") from error
    except modal.exception.Error as error:
        raise Refusal(f"It failed on Modal: {type(error).__name__}: {str(error)[:500]}") from error
    if "refusal" in reply:
        raise Refusal(f"It failed on Modal: {reply['refusal'][:500]}")
    return reply


def _attend(run: Run, call_id: str, work: str) -> Message:
    """Note the call and wait for it. A worker that only loses the job leaves the call running."""

    def note() -> None:
        """Also the point at which a cancelled job stops."""
        run.remember(call={"id": call_id, "work": work})

    try:
        return _wait(call_id, note)
    except Superseded:
        with run.store.read() as session:
            job = session.get(Job, run.job_id)
        noted = job and job.state != JobState.FAILED and job.arguments.get("call")
        if not noted or noted["id"] != call_id:
            _cancel(call_id)
        raise


def _wait(call_id: str, look: Callable[[], None]) -> Message:
    errors, heard = (modal := _sdk()).exception, time.monotonic()
    while True:
        look()
        try:
            reply: Message = modal.FunctionCall.from_id(call_id).get(timeout=POLL_SECONDS)
            return reply
        except TimeoutError:  # Python's own, which means that the call has not ended.
            heard = time.monotonic()
        except (errors.OutputExpiredError, errors.NotFoundError) as error:
            raise _Expired("Modal has lost the call's result. Try again.") from error
        except errors.ConnectionError, errors.ServiceError, errors.InternalError:
            if time.monotonic() - heard > OUTAGE_SECONDS:
                raise
            time.sleep(POLL_SECONDS)


def _cancel(call_id: str) -> bool:
    """Whether the call is now known to have stopped."""
    errors = (modal := _sdk()).exception
    try:
        with suppress(errors.NotFoundError):
            modal.FunctionCall.from_id(call_id).cancel()
    except errors.Error as error:
        log.warning("Cannot cancel a call on Modal: %s", type(error).__name__)
        return False
    return True


def cancel_orphans(store: Store) -> None:
    """Stop the calls of jobs that were cancelled or given up while no worker waited for them."""
    if not store.settings.modal_app:
        return
    failed = select(Job).where(Job.state == JobState.FAILED, Job.finished_at > time.time() - DAY)
    with store.read() as session:
        found = session.scalars(failed.where(Job.queue == jobs.Queue.HEAVY)).all()
    for job in found:
        if (call := job.arguments.get("call")) and _cancel(call["id"]):
            with store.write(synced=False) as session:
                session.get_one(Job, job.id).arguments = job.arguments | {"call": None}
