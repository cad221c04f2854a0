"""Waitress stores a whole body before the application sees who sent it. This asks first.

A body that will be refused is counted but not kept. The application then refuses it as usual, from
its headers, and the sender reads why, which it could not if the connection were cut.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from flask import Flask, g, request
from waitress.buffers import OverflowableBuffer
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.server import BaseWSGIServer

from goldloop.api.shared import limit_size
from goldloop.people import access

# Anyone may send this much, which stays in memory.
UNASKED_BYTES = 200_000

# From a request's method, path and headers, the most bytes that it may have.
Allowance = Callable[[str, str, dict[str, str]], int]


class _Body(OverflowableBuffer):
    def __init__(self, overflow: int, declared: int, ask: Callable[[], int]) -> None:
        super().__init__(overflow)
        self.size, self.declared, self.ask = 0, declared, ask
        self.allowed: int | None = None

    def __len__(self) -> int:
        return self.size

    def append(self, s: bytes) -> None:
        self.size += len(s)
        if self.size > UNASKED_BYTES:
            self.allowed = self.ask() if self.allowed is None else self.allowed
            if max(self.size, self.declared) > self.allowed:
                return
        super().append(s)


def guard(server: Any, allowance: Allowance) -> None:
    class Parser(HTTPRequestParser):
        def parse_header(self: Any, header_plus: bytes) -> None:
            super().parse_header(header_plus)
            if self.body_rcv is not None:
                ask = partial(allowance, self.command, self.path, self.headers)
                self.body_rcv.buf = _Body(self.adj.inbuf_overflow, self.content_length, ask)

    class Channel(HTTPChannel):
        parser_class = Parser

    # A name with several addresses has a server for each.
    for each in server.map.values() if hasattr(server, "map") else [server]:
        if isinstance(each, BaseWSGIServer):
            each.channel_class = Channel


def allowance_of(app: Flask) -> Allowance:
    """Nothing for a stranger, and the route's limit for whoever may use it."""

    def allowance(method: str, path: str, headers: dict[str, str]) -> int:
        environ = {f"HTTP_{name}": value for name, value in headers.items()}
        environ |= {"REQUEST_METHOD": method, "PATH_INFO": path, "wsgi.url_scheme": "http"}
        # This runs in the thread that serves every connection, which nothing may end.
        with suppress(Exception), app.request_context(environ):
            limit_size()
            access.authorise()
            return (request.max_content_length or 0) if "caller" in g else 0
        return 0

    return allowance
