"""Jobs, kept in memory under random numbers, and who may make them."""

import hmac
import secrets
import time
from collections import deque
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from edge_retrieval.server.access import new_token

if TYPE_CHECKING:
    from edge_retrieval.server.nova.results import Result

# A solved job holds its WCS and three tables, some 50 kB and at most 300. Clients fetch it within seconds.
MAX_JOBS = 50
JOB_SECONDS = 30 * 60
# Ekos reads an id as a signed 32-bit number, and 0 as none.
LARGEST_ID = (1 << 31) - 1
# So few bits could be guessed in hours. Strangers, all together, may ask for this many wrong ids in a job's lifetime.
MAX_GUESSES = 100
MAX_ADDRESSES = 256


@dataclass
class Job:
    """One number serves as the id of the submission, the job and the calibration."""

    id: int
    filename: str
    submitted: datetime = field(default_factory=lambda: datetime.now(UTC))
    expires: float = field(default_factory=lambda: time.monotonic() + JOB_SECONDS)
    result: "Result | None" = None
    failure: str | None = None

    @property
    def status(self) -> str:
        return "success" if self.result else "failure" if self.failure else "solving"


class Jobs:
    """Use it on the event loop alone."""

    def __init__(self) -> None:
        self._jobs: dict[int, Job] = {}
        self._wrong_guesses: deque[float] = deque(maxlen=MAX_GUESSES)

    def add(self, filename: str) -> Job:
        """The oldest job makes room. It is a finished one, since the worker's queue is far shorter than this list."""
        self._expire()
        if len(self._jobs) >= MAX_JOBS:
            del self._jobs[next(iter(self._jobs))]
        while (number := 1 + secrets.randbelow(LARGEST_ID)) in self._jobs:
            pass
        self._jobs[number] = Job(number, filename)
        return self._jobs[number]

    def get(self, number: int, for_stranger: bool = False) -> Job | None:
        self._expire()
        guesses, now = self._wrong_guesses, time.monotonic()
        if for_stranger and len(guesses) == MAX_GUESSES and guesses[0] > now - JOB_SECONDS:
            return None
        if for_stranger and number not in self._jobs:
            guesses.append(now)
        return self._jobs.get(number)

    def _expire(self) -> None:
        self._jobs = {number: job for number, job in self._jobs.items() if job.expires > time.monotonic()}


class Logins:
    """All who know the API key share one session. N.I.N.A. logs in for every frame and astroquery once a night,
    so a bounded list of sessions would let the one push out the other."""

    def __init__(self) -> None:
        self._session = new_token()
        self._addresses: deque[str | None] = deque(maxlen=MAX_ADDRESSES)

    def log_in(self, address: str | None) -> str:
        if address not in self._addresses:
            self._addresses.append(address)
        return self._session

    def knows(self, address: str | None) -> bool:
        return address in self._addresses

    def is_session(self, session: object) -> bool:
        return isinstance(session, str) and hmac.compare_digest(
            session.encode(errors="replace"), self._session.encode()
        )
