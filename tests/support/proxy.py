"""A loopback proxy that misbehaves as networks do."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx


class _Handler(BaseHTTPRequestHandler):
    def relay(self):
        proxy = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        proxy.seen.append(f"{self.command} {self.path}")
        fault = proxy.faults.pop(0) if proxy.faults else None
        if isinstance(fault, tuple):
            return self.reply(*fault, b"<html>")
        with httpx.Client(verify=False, trust_env=False) as http:
            url, headers = proxy.target + self.path, dict(self.headers)
            reply = http.request(self.command, url, headers=headers, content=body)
        if isinstance(fault, int):
            return self.reply(fault, {}, b"<html>")
        headers = {name: it for name, it in reply.headers.items() if name.startswith("goldloop")}
        if fault != "drop":
            self.reply(reply.status_code, headers, reply.content, cut=fault == "cut")
        return None

    def reply(self, status, headers, body, cut=False):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if cut else body)

    def log_message(self, *_):
        pass

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay


@contextmanager
def faulty(target):
    """Each request takes the next of `faults`. After the server has acted, "drop" loses its reply,
    "cut" sends half, and a status stands in for it. (status, headers) never reaches the server."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as proxy:
        proxy.target, proxy.faults, proxy.seen = target, [], []
        proxy.url = f"http://127.0.0.1:{proxy.server_port}"
        threading.Thread(target=proxy.serve_forever, args=(0.01,)).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
