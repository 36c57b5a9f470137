"""The one thread that runs the engines, behind a short queue."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from edge_retrieval.errors import InputError
from edge_retrieval.server.footprint import Footprint
from edge_retrieval.server.refusal import overloaded

Result = TypeVar("Result")

# Jobs that may wait or run. More would only make every answer late.
MAX_JOBS = 12
# While there is work, memory is looked at this often. Python passes its lock between threads no faster.
WATCH_SECONDS = 0.005


class Worker:
    """One job at a time keeps memory at that of one query, and the engines need no locks."""

    def __init__(self, footprint: Footprint) -> None:
        self._footprint = footprint
        self._watch: asyncio.TimerHandle | None = None
        self._thread = ThreadPoolExecutor(1, "engine")
        self._jobs = 0

    def require_room(self) -> None:
        if self._jobs >= MAX_JOBS:
            raise overloaded()

    def submit(self, job: Callable[[], Result]) -> asyncio.Future[Result]:
        """Queue a job, or refuse it at once. Call this from the event loop."""
        self.require_room()
        self._jobs += 1
        future = asyncio.get_running_loop().run_in_executor(self._thread, _run, job)
        self._thread.submit(self._footprint.after_job)
        future.add_done_callback(self._count_out)
        if self._watch is None:
            self._watch_memory()
        return future

    def close(self) -> None:
        """Drop the jobs that wait, and let the running one end."""
        self._thread.shutdown(cancel_futures=True)

    def _watch_memory(self) -> None:
        self._watch = None
        if self._jobs:
            self._footprint.during_job()
            self._watch = asyncio.get_running_loop().call_later(WATCH_SECONDS, self._watch_memory)

    def _count_out(self, _: object) -> None:
        self._jobs -= 1


def _run(job: Callable[[], Result]) -> Result:
    try:
        return job()
    except InputError as error:
        fault = type(error)(str(error))
    # Raised afresh, because the first traceback would keep the picture's pixels alive until the next collection.
    del job
    raise fault
