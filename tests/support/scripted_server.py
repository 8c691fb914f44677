"""A loopback HTTP server that answers as a test tells it to, and remembers what it was asked."""

import json
import threading
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

# As a reply, closes the connection without a word.
HANG_UP = object()


@dataclass
class Request:
    path: str
    query: dict
    headers: Message
    json: Any


@dataclass
class Reply:
    body: Any
    status: int = 200
    headers: dict = field(default_factory=dict)


class _Server(ThreadingHTTPServer):
    request_queue_size = 512

    def handle_error(self, request, client_address):
        """A client that gives up on a slow reply is part of many scripts."""


class ScriptedServer:
    """Subclasses give the usual replies in `respond`.

    A test can put replies in `queued`, which are used first, one a request. It can also set
    `intercept` to a function of the request that returns a Reply, or None for the usual one.
    """

    def __init__(self):
        self._lock = threading.Lock()
        self.reset()
        self._server = _Server(("127.0.0.1", 0), _handler_for(self))
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def reset(self):
        self.requests = []
        self.queued = []
        self.intercept = lambda request: None

    def respond(self, request):
        raise NotImplementedError

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def _reply_to(self, request):
        with self._lock:
            self.requests.append(request)
            queued = self.queued.pop(0) if self.queued else None
        try:
            return queued or self.intercept(request) or self.respond(request)
        except Exception as error:
            return Reply({"error": {"message": f"The test's script failed: {error!r}"}}, 400)


def _handler_for(server):
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            address = urlsplit(self.path)
            query = dict(parse_qsl(address.query))
            request = Request(address.path, query, self.headers, json.loads(body or "null"))
            reply = server._reply_to(request)
            if reply is HANG_UP:
                self.close_connection = True
                return
            data = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
            self.send_response(reply.status)
            headers = {"Content-Type": "application/json", "Content-Length": len(data)}
            for name, value in (headers | reply.headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data)

        do_GET = do_POST = answer  # noqa: N815

        def log_message(self, *arguments):
            pass

    return Handler
