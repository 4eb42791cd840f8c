"""Refusing writes that another site's page asks a reviewer's browser to make."""

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send


class OriginCheck:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        respond = self._app
        if scope["type"] == "http" and scope["method"] != "GET" and _is_foreign(Headers(scope=scope)):
            respond = JSONResponse({"detail": "Only the project's own page may change it."}, 403)
        await respond(scope, receive, send)


def _is_foreign(headers: Headers) -> bool:
    """A browser's own verdict holds behind a proxy too, but it gives one only to HTTPS and to localhost."""
    if site := headers.get("sec-fetch-site"):
        return site != "same-origin"
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2].lower() != headers.get("host", "").lower()
