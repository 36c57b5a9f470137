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
    access: Access = field(default_factory=Access)
    uploads: Uploads = field(default_factory=Uploads)
    worker: Worker = field(default_factory=Worker)
    streams: Streams = field(default_factory=Streams)
    # The link that lets a visitor in.
    address: str = ""
