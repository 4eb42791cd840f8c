"""The page's routes. Each calls one method of `Project`."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from typing import TYPE_CHECKING, Annotated, Literal

from fastapi import APIRouter, Depends, FastAPI, Header, HTTPException, Query, Request, Response
from fastapi.responses import FileResponse, JSONResponse
from pydantic_core import to_json
from starlette.background import BackgroundTask

from taxolearn._web.guards import OriginCheck, guarded_route
from taxolearn._web.limits import MAX_BODY_BYTES
from taxolearn._web.pages import add_page
from taxolearn._web.project import requests
from taxolearn._web.project.background import MAX_UPLOAD_BYTES, Runner, Uploads

if TYPE_CHECKING:
    from taxolearn._project.project import Project

Words = Annotated[str, Query(max_length=1000)]


def build_app(project: "Project", token: str | None) -> FastAPI:
    uploads = Uploads()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with closing(uploads):
            yield

    app = FastAPI(openapi_url=None, lifespan=lifespan)
    app.add_middleware(OriginCheck)
    key = project._about().key

    async def check_key(project_key: Annotated[str, Header()] = key) -> None:
        if project_key != key:
            raise HTTPException(409, "The server has another project now.")

    guarded = guarded_route(token, MAX_BODY_BYTES)
    api = APIRouter(prefix="/api", route_class=guarded, dependencies=[Depends(check_key)])
    large = APIRouter(prefix="/api", route_class=guarded_route(token, MAX_UPLOAD_BYTES))
    _add_review_routes(api, project)
    _add_batch_routes(api, project, uploads)
    add_page(app, __package__)

    @large.put("/upload")
    async def upload(name: Words, request: Request) -> Response:
        return _json(await uploads.receive(name, request.stream()))

    @app.exception_handler(OSError)
    async def failed(_: Request, error: OSError) -> Response:
        """Such as a full disk. The page keeps its decisions, and sends them again."""
        return JSONResponse({"detail": f"The project cannot be written: {error.strerror}."}, 503)

    app.include_router(api)
    app.include_router(large)
    return app


def _add_review_routes(api: APIRouter, project: "Project") -> None:
    @api.get("/project")
    def about() -> Response:
        return _json(project._about())

    @api.post("/next")
    def next_rows(asked: requests.Next) -> Response:
        return _json({"cards": project.next_rows(**dict(asked)), "about": project._about()})

    @api.get("/row")
    def row(id: str) -> Response:
        return _json(project.row(id))

    @api.post("/decide")
    def decide(decision: requests.Decide) -> Response:
        return _json(project.decide(**dict(decision)))

    @api.post("/undo")
    def undo(asked: requests.Undo) -> None:
        project.undo(**dict(asked))

    @api.post("/skip")
    def skip(asked: requests.Skip) -> None:
        project.skip(**dict(asked))

    @api.post("/unskip")
    def unskip(asked: requests.Unskip) -> None:
        project.unskip(**dict(asked))

    @api.get("/categories")
    def categories(query: Words) -> Response:
        return _json(project.categories(query))

    @api.get("/history")
    def history(query: Words = "") -> Response:
        return _json(project.history(query))

    @api.get("/checks")
    def checks() -> Response:
        return _json({"suspects": project.suspects(), "agreement": project.agreement()})


def _add_batch_routes(api: APIRouter, project: "Project", uploads: Uploads) -> None:
    runner = Runner(project)

    @api.get("/status")
    def status(batch: str | None = None) -> Response:
        return _json(project.status(batch=batch, shares=batch is not None).figures)

    @api.post("/preview")
    def preview(asked: requests.Reading) -> Response:
        with uploads.upload(asked.upload) as path:
            return _json(project.preview(path, **asked.options))

    @api.post("/add")
    def add(asked: requests.Add) -> Response:
        with uploads.upload(asked.upload) as path:
            return _json(str(project.add(path, batch=asked.batch or None, **asked.options)))

    @api.post("/run")
    def start_run() -> Response:
        runner.start()
        return _json(runner.state)

    @api.get("/run")
    def run_state() -> Response:
        return _json(runner.state)

    @api.get("/export")
    def export(format: Literal["csv", "xlsx"], batch: str | None = None, queue: bool = False) -> Response:
        path = uploads.folder / f"{secrets.token_hex(8)}.{format}"
        project.export(path, batch=batch, queue=queue)
        return FileResponse(path, background=BackgroundTask(path.unlink))


def _json(body: object) -> Response:
    return Response(to_json(body), media_type="application/json", headers={"Cache-Control": "no-store"})
