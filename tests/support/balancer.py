"""A load balancer with no stickiness at all: each request goes to the next server that is up."""

import itertools
import socket
import threading
from collections import Counter
from contextlib import suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer


class Balancer(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, servers):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.calls = Counter()
        self._servers = servers
        self._turns = itertools.count()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A server that dies in mid-reply is part of many scripts."""

    def connect(self, request_line):
        first = next(self._turns)
        for turn in range(first, first + len(self._servers)):
            server = self._servers[turn % len(self._servers)]
            with suppress(ConnectionError):
                connection = socket.create_connection(("127.0.0.1", server.port))
                self.calls[server] += b"/call " in request_line
                return connection
        raise ConnectionError("No server is up.")


class _Relay(StreamRequestHandler):
    def handle(self):
        head = list(itertools.takewhile(bytes.strip, self.rfile))
        lengths = [line[15:] for line in head if line.lower().startswith(b"content-length:")]
        body = self.rfile.read(int(lengths[0]) if lengths else 0)
        with self.server.connect(head[0]) as server:
            server.sendall(b"".join([*head, b"Connection: close\r\n\r\n", body]))
            while part := server.recv(65536):
                self.wfile.write(part)
