"""What every handler can reach."""

from dataclasses import dataclass, field

from edge_retrieval.server.access import Access
from edge_retrieval.server.engines import Engines
from edge_retrieval.server.streams import Streams
from edge_retrieval.server.uploads import Uploads
from edge_retrieval.server.worker import Worker


@dataclass(frozen=True)
class Services:
    engines: Engines
    worker: Worker
    access: Access
    uploads: Uploads
    address: str  # the link that lets a visitor in
    streams: Streams = field(default_factory=Streams)
