"""The answer to a request that will not be served."""

from http import HTTPStatus

from tornado.web import HTTPError


class Refusal(HTTPError):
    """Raise it anywhere under a handler. The client reads the message, and no log does."""

    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(status)
        self.message = message


def overloaded() -> Refusal:
    return Refusal(HTTPStatus.SERVICE_UNAVAILABLE, "the server is busy; try again in a moment")


def being_replaced() -> Refusal:
    return Refusal(HTTPStatus.SERVICE_UNAVAILABLE, "the pack is being replaced; try again in a moment")
