"""The sockets, and the bounds on what they hold."""

import errno
import socket
import ssl
from typing import Any

from tornado.httpserver import HTTPServer
from tornado.iostream import IOStream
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
    def handle_stream(self, stream: IOStream, address: tuple[Any, ...]) -> None:
        if len(self._connections) < MAX_CONNECTIONS:
            super().handle_stream(stream, address)
        else:
            stream.close()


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
