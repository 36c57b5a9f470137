"""Start the server."""

import asyncio
from pathlib import Path

from edge_retrieval.server.application import application
from edge_retrieval.server.engines import Engines
from edge_retrieval.server.listening import bind, listen
from edge_retrieval.server.services import Services
from edge_retrieval.storage.memory import Budget


def serve(pack: Path | None = None, *, port: int = 8000, open_browser: bool = False) -> None:
    async def main() -> None:
        sockets = bind(port, lan=False)
        listen(application(Services(Engines(pack, Budget()))), sockets)
        print(f"Open http://127.0.0.1:{sockets[0].getsockname()[1]}/", flush=True)
        await asyncio.Event().wait()

    asyncio.run(main())
