"""Start the server, say how to reach it, and stop it cleanly."""

import asyncio
import logging
import signal
import socket
import ssl
import sys
import threading
import webbrowser
from pathlib import Path

from edge_retrieval.server import credentials, qr
from edge_retrieval.server.access import Access
from edge_retrieval.server.addresses import lan_hosts
from edge_retrieval.server.application import application
from edge_retrieval.server.engines import Engines
from edge_retrieval.server.footprint import Footprint, tune_allocator
from edge_retrieval.server.listening import bind, listen
from edge_retrieval.server.services import Services
from edge_retrieval.server.uploads import DEFAULT_LIMIT_MB, Uploads
from edge_retrieval.server.worker import Worker
from edge_retrieval.storage.memory import Budget

DEFAULT_PORT = 8000
LOOPBACK = "127.0.0.1"


def serve(
    pack: Path | None = None,
    *,
    port: int = DEFAULT_PORT,
    lan: bool = False,
    tls: bool | None = None,
    certificate: Path | None = None,
    key: Path | None = None,
    sky_pack: Path | None = None,
    model: Path | None = None,
    memory_mb: float | None = None,
    max_upload_mb: float = DEFAULT_LIMIT_MB,
    open_browser: bool = False,
) -> None:
    """Serve until Ctrl-C or SIGTERM. TLS is on by default with `lan` or a `certificate`."""
    tune_allocator()
    budget, hosts = Budget(memory_mb), lan_hosts() if lan else [LOOPBACK]
    sockets = bind(port, lan)
    context = _tls(certificate, key, hosts) if tls or (tls is None and (lan or certificate)) else None
    access = _kept_access() if lan else Access()
    engines = Engines(pack, budget, sky_pack, model)
    origins = [
        f"{'https' if context else 'http'}://{host}:{sockets[0].getsockname()[1]}" for host in [*hosts, LOOPBACK]
    ]
    address = f"{origins[0]}/?token={access.visitor_token}" if lan else f"{origins[0]}/"
    worker = Worker(Footprint(engines.mapped_packs, budget))
    services = Services(engines, worker, access, Uploads(max_upload_mb, budget), address)
    # Every phone that has yet to accept the certificate would fill the log.
    logging.getLogger("tornado.general").setLevel(logging.CRITICAL)
    asyncio.run(_run(services, sockets, context, _greeting(services, origins, bool(context)), open_browser))


async def _run(
    services: Services, sockets: list[socket.socket], tls: ssl.SSLContext | None, greeting: str, open_browser: bool
) -> None:
    stopping = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    server = listen(application(services), sockets, tls)
    print(greeting, end="", flush=True)
    if open_browser:
        # Some browsers do not return until they are closed.
        threading.Thread(target=webbrowser.open, args=[services.address], daemon=True).start()
    await stopping.wait()
    server.stop()
    await server.close_all_connections()
    services.worker.close()


def _kept_access() -> Access:
    folder = credentials.state_folder()
    return Access(True, credentials.kept_token(folder, "visitor"), credentials.kept_token(folder, "author"))


def _tls(certificate: Path | None, key: Path | None, hosts: list[str]) -> ssl.SSLContext:
    names = list(dict.fromkeys([*hosts, LOOPBACK, "localhost"]))
    return credentials.tls_context(certificate or credentials.kept_certificate(credentials.state_folder(), names), key)


def _greeting(services: Services, origins: list[str], tls: bool) -> str:
    """`origins` are the ways to reach the server: the best first, and loopback last."""
    access = services.access
    lines = [f"Camera app:  {services.address}"]
    if access.lan:
        lines += [f"         or  {origin}/?token={access.visitor_token}" for origin in origins[1:]]
        lines += [f"API key:     {access.visitor_token}"]
    if services.engines.pack:
        lines += [f"Author:      {origins[0 if tls else -1]}/author?token={access.author_token}"]
    if access.lan:
        lines += ["", qr.as_text(services.address, coloured=sys.stdout.isatty())]
    if access.lan and not tls:
        lines += ["Without TLS, others on this network can read the token and the pictures, and there is no live view."]
    return "".join(f"{line}\n" for line in lines)
