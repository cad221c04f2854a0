"""Idempotency-Key: a request that is sent again gets its first reply, and changes nothing more."""

import hashlib
import time
from contextlib import suppress
from dataclasses import dataclass

from flask import Response, g, has_request_context, make_response, request
from sqlalchemy import delete, event, insert, update
from sqlalchemy.orm import Session

from goldloop.errors import Conflict, Refusal
from goldloop.people.access import COOKIE, SAFE_METHODS, store
from goldloop.store.tables import Receipt
from goldloop.values import DAY

HEADER = "Idempotency-Key"
MAX_KEY_CHARACTERS = 200
KEPT_SECONDS = DAY
# A request that has had no reply this long after its first change is taken for dead.
# The client's retries last longer.
PATIENCE_SECONDS = 8


@dataclass
class _Claim:
    secret: bytes
    fingerprint: str
    committed: bool = False

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.secret).hexdigest()

    def masked(self, reply: bytes) -> bytes:
        """Its own inverse. A reply may hold a new token, which the database alone must not tell."""
        mask = hashlib.shake_256(self.secret).digest(len(reply))
        return (int.from_bytes(reply) ^ int.from_bytes(mask)).to_bytes(len(reply))


def recognise() -> Response | None:
    """Runs just before a view, and answers in its place if the request is a repeat."""
    key = request.headers.get(HEADER)
    if key is None or request.method in SAFE_METHODS or "caller" not in g:
        return None
    if not 0 < len(key) <= MAX_KEY_CHARACTERS:
        raise Refusal(f"An {HEADER} has 1 to {MAX_KEY_CHARACTERS} characters.")
    credential = request.headers.get("Authorization") or request.cookies[COOKIE]
    claim = _Claim(f"{credential}\n{key}".encode(), _fingerprint())
    if (reply := _replay(claim)) is None:
        g.claim = claim
    return reply


def record(response: Response) -> Response:
    """Keep the reply to a request that changed something. One that only read needs no receipt."""
    if (claim := g.pop("claim", None)) is None:
        return response
    if not claim.committed:
        # It may have failed only because its twin, running at the same time, got there first.
        return (response.status_code >= 400 and _replay(claim)) or response
    reply = claim.masked(response.get_data()) if response.is_json else None
    # The change is made, so its reply must go out even if the database has just failed.
    with suppress(Exception), store().write(synced=False) as session:
        mine = update(Receipt).where(Receipt.digest == claim.digest)
        session.execute(mine.values(status=response.status_code, reply=reply))
        session.execute(delete(Receipt).where(Receipt.created_at < time.time() - KEPT_SECONDS))
    return response


@event.listens_for(Session, "before_commit")
def _write_receipt(session: Session) -> None:
    """Of two twins, the second collides here, which undoes its changes."""
    if has_request_context() and (claim := g.get("claim")) and not claim.committed:
        given = {"digest": claim.digest, "fingerprint": claim.fingerprint}
        session.execute(insert(Receipt).values(created_at=time.time(), **given))
        session.info["claim"] = claim


@event.listens_for(Session, "after_commit")
def _note_commit(session: Session) -> None:
    if claim := session.info.get("claim"):
        claim.committed = True


def _fingerprint() -> str:
    found = hashlib.sha256(f"{request.method} {request.full_path}\n".encode(errors="replace"))
    if request.mimetype != "multipart/form-data":
        found.update(request.get_data())
        return found.hexdigest()
    # A form's boundary differs each time. The ends of a file tell it from another soon enough.
    found.update(repr(list(request.form.items(multi=True))).encode())
    for file in request.files.values():
        size = file.stream.seek(0, 2)
        for start in (max(0, size - (1 << 20)), 0):
            file.stream.seek(start)
            found.update(b"%d %b" % (size, file.stream.read(1 << 20)))
        file.stream.seek(0)
    return found.hexdigest()


def _replay(claim: _Claim) -> Response | None:
    with store().read() as session:
        receipt = session.get(Receipt, claim.digest)
    if receipt is None:
        return None
    if receipt.fingerprint != claim.fingerprint:
        return _problem(f"This {HEADER} was used for another request.", Refusal.status)
    if receipt.status and receipt.reply is not None:
        headers = {"Idempotent-Replayed": "true"}
        return Response(claim.masked(receipt.reply), receipt.status, headers, "application/json")
    if receipt.status or receipt.created_at < time.time() - PATIENCE_SECONDS:
        return _problem("This request was carried out, and its reply is lost.", Conflict.status)
    response = _problem("This request was taken up before, and has no reply yet.", 503)
    response.headers["Retry-After"] = "1"
    return response


def _problem(message: str, status: int) -> Response:
    return make_response({"error": message}, status)
