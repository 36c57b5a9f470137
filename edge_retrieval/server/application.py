"""The table of addresses. docs/http-api.md describes each."""

from tornado.web import Application

from edge_retrieval.server import authoring, catalogue, pages, queries
from edge_retrieval.server.handler import NotFound
from edge_retrieval.server.nova.routes import routes as nova_routes
from edge_retrieval.server.services import Services

NAME = "([^/]+)"


def application(services: Services) -> Application:
    return Application(
        [
            (r"/(|author)", pages.Page),
            (r"/([a-z][a-z/]*\.(?:css|js|svg))", pages.Asset),
            (r"/api/health", catalogue.Health),
            (r"/api/pack", catalogue.Pack),
            (rf"/api/items/{NAME}", catalogue.Item),
            (rf"/api/items/{NAME}/pictures/{NAME}", catalogue.ReferencePicture),
            (r"/api/locate", queries.Locate),
            (r"/api/search", queries.Search),
            (r"/api/preview", queries.Preview),
            (r"/api/author/items", authoring.Items),
            (rf"/api/author/items/{NAME}", authoring.EditedItem),
            (rf"/api/author/items/{NAME}/pictures/{NAME}", authoring.NewPicture),
            (r"/api/author/(guide\.csv|labels\.csv)", authoring.Export),
            (r"/api/author/invitation", authoring.Invitation),
            *nova_routes(),
        ],
        default_handler_class=NotFound,
        # No access log: addresses hold tokens, job ids and visitors' positions.
        log_function=lambda handler: None,
        services=services,
    )
