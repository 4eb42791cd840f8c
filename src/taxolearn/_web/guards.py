"""What a request must pass before its body is read, and how a refusal is worded."""

import re
import secrets
from collections.abc import Callable, Collection, Coroutine

from fastapi import HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from pydantic_core import ErrorDetails
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from taxolearn._runtime.errors import InputError

_LOCAL = re.compile(r"localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1?\]")


class HostCheck:
    """Middleware that refuses a request whose Host header is neither local nor allowed.

    A website can point a name of its own at this machine, and a browser would then let it read the answers.
    """

    def __init__(self, app: ASGIApp, allowed: Collection[str]) -> None:
        self._app, self._allowed = app, set(map(_host_name, allowed))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        respond = self._app
        if scope["type"] == "http" and "*" not in self._allowed:
            name = _host_name(Request(scope).headers.get("host", "localhost"))
            if name not in self._allowed and not _LOCAL.fullmatch(name):
                message = "This server does not answer to that host name. Allow it with --allow-host."
                respond = JSONResponse({"detail": message}, 400)
        await respond(scope, receive, send)


def _host_name(host: str) -> str:
    """Return a host in lower case, without its port."""
    return re.sub(r":\d*$", "", host).lower()


def guarded_route(token: str | None, max_body_bytes: int) -> type[APIRoute]:
    """Return a route class that checks the token, content type and size of a request before reading it.

    It also answers bad input with 422. It must be a route class, because FastAPI reads the whole body before
    it runs any dependency.
    """

    class GuardedRoute(APIRoute):
        def get_route_handler(self) -> Callable[[Request], Coroutine[object, object, Response]]:
            """Wrap FastAPI's handler in the checks."""
            handle = super().get_route_handler()

            async def guarded(request: Request) -> Response:
                """Check a request, handle it, and turn bad input into a 422 error."""
                if token is not None:
                    check_bearer(request, token)
                if request.method == "POST":
                    _check_json(request)
                try:
                    return await handle(_capped(request, max_body_bytes))
                except RequestValidationError as error:
                    raise _refusal(" ".join(map(_worded, error.errors()[:3]))) from error
                except InputError as error:
                    raise _refusal(str(error)) from error

            return guarded

    return GuardedRoute


def bearer(request: Request) -> str:
    """Return the bearer token in a request's Authorization header, or ""."""
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    return given.strip() if scheme.lower() == "bearer" else ""


def check_bearer(request: Request, token: str) -> None:
    """Raise a 401 error unless the request carries this bearer token."""
    if not secrets.compare_digest(bearer(request).encode(), token.encode()):
        message = "The token is missing or wrong. Send the header Authorization: Bearer TOKEN."
        raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})


def _check_json(request: Request) -> None:
    """Raise a 415 error unless the request says that its body is JSON."""
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise HTTPException(415, "Send JSON, with the header Content-Type: application/json.")


def _capped(request: Request, most: int) -> Request:
    """Wrap a request so that reading more than `most` bytes of its body raises a 413 error.

    The bytes are counted as they arrive, since a chunked body declares no length.
    """
    received = 0

    async def receive() -> Message:
        """Pass on the next part of the body, unless the limit is passed."""
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        if received > most:
            raise HTTPException(
                413, f"The body is over the limit of {most:,} bytes. Send it in smaller parts."
            )
        return message

    return Request(request.scope, receive)


def _worded(fault: ErrorDetails) -> str:
    """Turn one of pydantic's validation errors into a sentence that names the field."""
    return f"{'.'.join(map(str, fault['loc']))[:100]}: {fault['msg']}."


def _refusal(message: str) -> HTTPException:
    """Build a 422 error with this message."""
    # JSON can carry half a surrogate pair, which UTF-8 cannot send back.
    return HTTPException(422, message.encode(errors="replace").decode())


class OriginCheck:
    """Middleware that refuses any request but a GET if a page of another site sent it."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        respond = self._app
        if scope["type"] == "http" and scope["method"] != "GET" and _is_foreign(Headers(scope=scope)):
            respond = JSONResponse({"detail": "Only the project's own page may change it."}, 403)
        await respond(scope, receive, send)


def _is_foreign(headers: Headers) -> bool:
    """Tell whether a browser sent the request from a page of another origin.

    The browser's own verdict holds behind a proxy too, but it gives one only to HTTPS and to localhost.
    """
    if site := headers.get("sec-fetch-site"):
        return site != "same-origin"
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2].lower() != headers.get("host", "").lower()
