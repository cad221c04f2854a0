"""Refusals. Each message is shown to a person as it is, so it names the cause and the fix."""


class Refusal(Exception):
    """Input that Goldloop cannot accept."""

    status = 422


class NotSignedIn(Refusal):
    status = 401


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404


class Conflict(Refusal):
    """A valid request that the present state rules out."""

    status = 409


class Unreachable(Refusal):
    """No Goldloop server gave a reply, however often it was asked."""

    status = 503


class JobFailed(Refusal):
    """A job ended without its result."""


class Unavailable(Refusal):
    """A valid request that may succeed a little later."""

    status = 503


class DiskFull(Unavailable):
    status = 507


class TooMany(Refusal):
    status = 429
