"""The table of addresses."""

from tornado.web import Application

from edge_retrieval.server.handler import Handler, NotFound
from edge_retrieval.server.services import Services


class Health(Handler):
    def get(self) -> None:
        self.send_json({"status": "ok"})


def application(services: Services) -> Application:
    return Application(
        [
            (r"/api/health", Health),
            # nova
        ],
        default_handler_class=NotFound,
        # No access log: addresses hold tokens, job ids and visitors' positions.
        log_function=lambda handler: None,
        services=services,
    )
