"""Sending webhooks: signed as Standard Webhooks asks, retried, and only to allowed addresses."""

import hmac
import ipaddress
import socket
import time
from base64 import b64decode, b64encode

import httpx
from sqlalchemy import select

from goldloop import projects
from goldloop.dashboard import webhooks
from goldloop.errors import Refusal
from goldloop.store import Store
from goldloop.store.tables import Delivery, Project, Webhook

TIMEOUT_SECONDS = 10
# After each failure. Then it is given up.
RETRY_SECONDS = (10, 60, 300, 1_800, 7_200, 28_800)
# A sender that dies leaves its delivery to another after so long.
CLAIM_SECONDS = 60
SENT_AT_ONCE = 50
# IPv6 prefixes that lead to the IPv4 address in their last 32 bits.
_TRANSLATED = tuple(map(ipaddress.ip_network, ("::ffff:0:0/96", "64:ff9b::/96", "::/96")))


def is_public(address: str) -> bool:
    found = ipaddress.ip_address(address)
    if isinstance(found, ipaddress.IPv6Address):
        if any(found in network for network in _TRANSLATED):
            found = ipaddress.IPv4Address(int(found) & 0xFFFFFFFF)
        else:
            found = found.sixtofour or found
    return found.is_global and not found.is_multicast


def resolve(url: str, *, allow_private: bool) -> str:
    """The address to connect to. Connecting by name would look it up again, perhaps to another."""
    host = httpx.URL(url).raw_host.decode()
    try:
        found = [
            str(each[4][0]) for each in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
        ]
    except (OSError, UnicodeError) as error:
        raise Refusal(f"{host} cannot be found: {error}") from error
    if not (allow_private or all(map(is_public, found))):
        raise Refusal(
            f"{host} is a private address. Whoever runs the server can allow those with "
            "GOLDLOOP_PRIVATE_WEBHOOKS=1."
        )
    # Receivers listen on IPv4 more often than on IPv6 alone.
    return min(found, key=lambda address: ":" in address)


def signature(secret: str, message_id: str, timestamp: str, body: str) -> str:
    key = b64decode(secret.removeprefix("whsec_"))
    digest = hmac.digest(key, f"{message_id}.{timestamp}.{body}".encode(), "sha256")
    return f"v1,{b64encode(digest).decode()}"


def _send(hook: Webhook, delivery: Delivery, *, allow_private: bool) -> str | None:
    """Returns what went wrong. The reply's body is never read, and redirects are not followed."""
    url, now = httpx.URL(hook.url), str(int(time.time()))
    message_id = f"msg_{delivery.id}_{int(delivery.created_at)}"
    headers = {
        "Host": url.netloc.decode(),
        "Content-Type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": now,
        "webhook-signature": signature(hook.secret, message_id, now, delivery.body),
    }
    try:
        pinned = url.copy_with(host=resolve(hook.url, allow_private=allow_private))
        named = {"sni_hostname": url.raw_host.decode()}
        with (
            httpx.Client(timeout=TIMEOUT_SECONDS, trust_env=False) as http,
            http.stream(
                "POST", pinned, content=delivery.body, headers=headers, extensions=named
            ) as reply,
        ):
            return None if reply.is_success else f"It answered {reply.status_code}."
    except (Refusal, httpx.HTTPError) as error:
        return str(error) or type(error).__name__


def queue_news(store: Store) -> None:
    with store.read() as session:
        hooks = session.execute(select(Webhook, Project).join(Project)).all()
        eventful = {
            project.id
            for hook, project in hooks
            if next(webhooks.news(session, project, hook), None)
        }
    for project_id in eventful:
        with store.write() as session:
            project = projects.lock(session, project_id)
            for hook in webhooks.of(session, project):
                session.add_all(list(webhooks.news(session, project, hook)))


def send_due(store: Store) -> None:
    due = select(Delivery).where(Delivery.due_at <= time.time()).order_by(Delivery.due_at)
    with store.read() as session:
        waiting = len(session.scalars(due.limit(SENT_AT_ONCE)).all())
    for _ in range(waiting):
        with store.write() as session:
            if not (delivery := session.scalar(due.limit(1).with_for_update(skip_locked=True))):
                return
            delivery.due_at, delivery.attempts = time.time() + CLAIM_SECONDS, delivery.attempts + 1
            hook = session.get_one(Webhook, delivery.webhook_id)
        error = _send(hook, delivery, allow_private=store.settings.private_webhooks)
        with store.write() as session:
            # Unless its webhook has been removed meanwhile.
            if row := session.get(Delivery, delivery.id):
                again = error and row.attempts <= len(RETRY_SECONDS)
                row.due_at = time.time() + RETRY_SECONDS[row.attempts - 1] if again else None
                row.error = error
        if error:
            # One receiver that hangs must not hold up the others.
            due = due.where(Delivery.webhook_id != hook.id)
