"""The sockets, and the bounds on what they hold."""

import errno
import socket
import ssl
from typing import Any, cast

from tornado.http1connection import HTTP1ServerConnection
from tornado.httpserver import HTTPServer
from tornado.httputil import HTTPConnection, HTTPMessageDelegate
from tornado.netutil import bind_sockets
from tornado.web import Application

from edge_retrieval.errors import InputError

# Well under the usual limit of 1,024 open files. A browser keeps up to six.
MAX_CONNECTIONS = 400
MAX_HEADER_BYTES = 32 << 10
# For the headers of a request, and so also for a connection that is kept open between requests.
IDLE_SECONDS = 30
BODY_SECONDS = 600


class BoundedServer(HTTPServer):
    """When it is full, the connection that has been on one request for longest makes way: it is idle or stalled."""

    def initialize(self, *args: Any, **kwargs: Any) -> None:
        super().initialize(*args, **kwargs)
        self._by_age: dict[object, None] = {}

    def start_request(self, server_conn: object, request_conn: HTTPConnection) -> HTTPMessageDelegate:
        # Tornado calls this as soon as a connection is ready for a request, before any of that has come.
        self._by_age.pop(server_conn, None)
        self._by_age[server_conn] = None
        if len(self._by_age) > MAX_CONNECTIONS:
            oldest = cast(HTTP1ServerConnection, next(iter(self._by_age)))
            del self._by_age[oldest]
            oldest.stream.close()
        return super().start_request(server_conn, request_conn)

    def on_close(self, server_conn: object) -> None:
        self._by_age.pop(server_conn, None)
        super().on_close(server_conn)


def bind(port: int, lan: bool) -> list[socket.socket]:
    """Port 0 takes any free one."""
    try:
        return bind_sockets(port, None if lan else "127.0.0.1")
    except OSError as error:
        cause = "is in use; choose another with --port" if error.errno == errno.EADDRINUSE else error.strerror
        raise InputError(f"port {port}: {cause}") from None


def listen(application: Application, sockets: list[socket.socket], tls: ssl.SSLContext | None = None) -> HTTPServer:
    server = BoundedServer(
        application,
        ssl_options=tls,
        max_header_size=MAX_HEADER_BYTES,
        idle_connection_timeout=IDLE_SECONDS,
        body_timeout=BODY_SECONDS,
    )
    server.add_sockets(sockets)
    return server
