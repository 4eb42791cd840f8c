"""Serving an application's page, from its own static files and those that all pages share."""

from importlib.resources import files
from pathlib import Path

from fastapi import FastAPI, HTTPException, Response

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}


def add_page(app: FastAPI, package: str) -> None:
    """Serve the files in the package's folder `static`, with index.html at the root. They need no token."""
    folders = (files(each) / "static" for each in (__package__, package))
    static = {file.name: file.read_bytes() for folder in folders for file in folder.iterdir()}

    @app.get("/", include_in_schema=False)
    @app.get("/static/{name}", include_in_schema=False)
    async def page(name: str = "index.html") -> Response:
        if name not in static:
            raise HTTPException(404)
        return Response(static[name], headers=_HEADERS, media_type=_TYPES[Path(name).suffix])
