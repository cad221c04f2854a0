"""Signing in with a password, no faster than a person would."""

import math
import time

from sqlalchemy import delete, func, select

from goldloop.errors import TooMany
from goldloop.people import accounts
from goldloop.store import Store
from goldloop.store.tables import SignIn, User
from goldloop.words import phrase

MOST_TRIES = 10
WINDOW_SECONDS = 15 * 60


def check(store: Store, name: str, password: str) -> User:
    """Tries are counted by name, known or not, and before the password is looked at.

    They are kept in SQL, so the limit holds across web processes and for tries made at once.
    """
    theirs, now = SignIn.name == accounts.digest(name), time.time()
    with store.write(synced=False) as session:
        session.execute(delete(SignIn).where(SignIn.created_at < now - WINDOW_SECONDS))
        session.add(attempt := SignIn(name=accounts.digest(name)))
    with store.read() as session:
        earlier = select(func.count(), func.min(SignIn.created_at)).where(theirs)
        tries, first = session.execute(earlier).one()
        user = accounts.check_password(session, name, password) if tries <= MOST_TRIES else None
    # A refused try does not count, so that the wait that is named is the whole wait.
    with store.write(synced=False) as session:
        session.execute(delete(SignIn).where(theirs if user else SignIn.id == attempt.id))
    if user is None:
        minutes = math.ceil((first + WINDOW_SECONDS - now) / 60)
        raise TooMany(
            phrase(
                "Too many wrong passwords for this name. Try again in %(wait)s min.", wait=minutes
            )
        )
    return user
