"""The finder's ports, served by a thread of their own so that no app waits for a solve."""

import asyncio
import contextlib
import errno
import functools
import re
import socket
import threading
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from edge_retrieval.compat.pushto.lx200 import Lx200Session, Mount
from edge_retrieval.compat.pushto.stellarium import position_message
from edge_retrieval.errors import InputError

# When one more comes, the connection that has been of least use is closed, so idle ones cannot lock an app out.
MAX_CONNECTIONS = 64
# Small, so that a client who floods the port gives way to the others often.
READ_BYTES = 256
REPORT_SECONDS = 0.25
# A web page can make a browser post to any port, with commands as the body.
HTTP_REQUEST = re.compile(rb"[A-Z]+ /")


@dataclass(eq=False)
class Connection:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    # When it was last sent anything; 0 for never.
    last_used: float = 0.0

    async def send(self, data: bytes) -> None:
        if data:
            self.writer.write(data)
            await self.writer.drain()
            self.last_used = time.monotonic()


Protocol = Callable[[Connection, Mount], Awaitable[None]]


async def lx200(connection: Connection, mount: Mount) -> None:
    session, data = Lx200Session(mount), await connection.reader.read(READ_BYTES)
    if HTTP_REQUEST.match(data):
        return
    while data:
        await connection.send(session.receive(data))
        await asyncio.sleep(0)
        data = await connection.reader.read(READ_BYTES)


async def stellarium(connection: Connection, mount: Mount) -> None:
    """All that this app sends is targets for motors, which are dropped."""
    while not connection.reader.at_eof():
        if (pointing := mount.finder.pointing()) is not None:
            await connection.send(position_message(pointing))
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(REPORT_SECONDS):
                while await connection.reader.read(READ_BYTES):
                    await asyncio.sleep(0)


def bind(port: int, lan: bool) -> socket.socket:
    """Port 0 takes any free one."""
    try:
        return socket.create_server(("" if lan else "127.0.0.1", port))
    except OSError as error:
        cause = {errno.EADDRINUSE: "is in use", errno.EACCES: "needs root"}.get(error.errno or 0, error.strerror)
        raise InputError(f"port {port}: {cause}; choose another") from None


class Listener:
    """Serves each socket in its protocol, within `with`."""

    def __init__(self, mount: Mount, ports: dict[socket.socket, Protocol]) -> None:
        self._mount, self._ports = mount, ports
        self._connections: list[Connection] = []
        self._loop, self._stopping = asyncio.new_event_loop(), asyncio.Event()
        self._thread = threading.Thread(target=self._run, name="finder ports", daemon=True)

    def __enter__(self) -> "Listener":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())

    async def _serve(self) -> None:
        servers = [
            await asyncio.start_server(functools.partial(self._attend, protocol), sock=port, limit=READ_BYTES)
            for port, protocol in self._ports.items()
        ]
        await self._stopping.wait()
        for server in servers:
            server.close()

    async def _attend(self, protocol: Protocol, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(self._connections) >= MAX_CONNECTIONS:
            self._drop(min(self._connections, key=lambda each: each.last_used))
        self._connections.append(connection := Connection(reader, writer))
        try:
            with contextlib.suppress(OSError, asyncio.CancelledError):
                await protocol(connection, self._mount)
        finally:
            self._drop(connection)

    def _drop(self, connection: Connection) -> None:
        if connection in self._connections:
            self._connections.remove(connection)
            connection.writer.transport.abort()
