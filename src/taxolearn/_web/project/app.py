"""The page's routes. Each calls a method of `Project`, in the name of the person whom the gate let in."""

import secrets
import threading
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager, closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.responses import FileResponse, JSONResponse
from pydantic_core import to_json
from starlette.background import BackgroundTask

from taxolearn._project.accounts import CODER, LEAD
from taxolearn._taxonomy.search import Category
from taxolearn._web import starting
from taxolearn._web.guards import OriginCheck
from taxolearn._web.limits import MAX_BODY_BYTES, MAX_CHILDREN
from taxolearn._web.pages import add_page
from taxolearn._web.project import requests
from taxolearn._web.project.access import Gate, Person
from taxolearn._web.project.background import MAX_UPLOAD_BYTES, Runner, Uploads, worded_for_page

if TYPE_CHECKING:
    from taxolearn._project.project import Project

# A page renews its leases, if only once a minute in a background tab. One that crashed soon loses them.
LEASE_SECONDS = 120


async def _person(request: Request) -> Person:
    """Return the person whom the gate let in for this request."""
    return request.state.person


Who = Annotated[Person, Depends(_person)]
Words = Annotated[str, Query(max_length=1000)]
Count = Annotated[int, Query(ge=1, le=MAX_CHILDREN)]
Skipped = Annotated[int, Query(ge=0, le=1_000_000)]


def serve_project(
    project: "Project",
    host: str,
    port: int,
    token: str | None,
    user_header: str | None,
    allowed_hosts: Collection[str],
    root_path: str,
) -> None:
    """Serve a project's page until interrupted. `Project.review` explains the arguments."""
    starting.check_token(token)
    gate = Gate(project, token, user_header)
    app, title = build_app(project, gate), project.folder.name
    starting.run(
        lambda: app, title, host, port, token, allowed_hosts, root_path, check_exposed=gate.check_exposed
    )


def build_app(project: "Project", gate: Gate) -> FastAPI:
    """Build the application with a project's page and API, every route of which is behind the gate."""
    uploads = Uploads()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        """Warm the search at the start, and delete the uploads at the end."""
        # The first search is slow, so one is made before anyone asks.
        threading.Thread(target=project.categories, args=[""], daemon=True).start()
        with closing(uploads):
            yield

    app = FastAPI(openapi_url=None, lifespan=lifespan)
    app.add_middleware(OriginCheck)
    for_coders = APIRouter(prefix="/api", route_class=gate.route(CODER, MAX_BODY_BYTES))
    for_leads = APIRouter(prefix="/api", route_class=gate.route(LEAD, MAX_BODY_BYTES))
    for_uploads = APIRouter(prefix="/api", route_class=gate.route(LEAD, MAX_UPLOAD_BYTES))
    _add_coding_routes(for_coders, project)
    _add_lookup_routes(for_coders, project)
    _add_batch_routes(for_leads, project, uploads)
    _add_quality_routes(for_leads, project)
    add_page(app, __package__)

    @for_uploads.put("/upload")
    async def upload(name: Words, request: Request) -> Response:
        """Save the request's body as a file of this name, and answer with its key."""
        return _json(await uploads.receive(name, request.stream()))

    @app.exception_handler(OSError)
    async def failed(_: Request, error: OSError) -> Response:
        """Report a fault such as a full disk. The page keeps its decisions, and sends them again."""
        return JSONResponse({"detail": f"The project cannot be written: {error.strerror}."}, 503)

    for router in (for_coders, for_leads, for_uploads):
        app.include_router(router)
    return app


def _check_handed(project: "Project", person: Person, id: str, batch: str | None) -> None:
    """Raise a 403 error unless the person is a lead, or was given or has decided this row."""
    if person.role != LEAD and not project.was_handed(id, batch=batch, by=person.name):
        raise HTTPException(403, "That row was not handed to you.")


def _own_key(person: Person, request: str) -> str:
    """Join a request's key to its sender's name, so that nobody can undo or repeat another's decision."""
    return f"{request} {person.name}"


def _add_coding_routes(api: APIRouter, project: "Project") -> None:
    """Add the routes by which a coder takes, decides, undoes and skips rows."""

    @api.get("/project")
    def about(person: Who) -> Response:
        """Answer with who is signed in, and the facts that the page shows."""
        return _json({"person": person, "about": project._page_info()})

    @api.post("/next")
    def next_rows(asked: requests.Next, person: Who) -> Response:
        """Lease rows to the person's window, and answer with their cards."""
        cards = project.next_rows(person.name, seconds=LEASE_SECONDS, **dict(asked))
        return _json({"cards": cards, "about": project._page_info()})

    @api.post("/release")
    def release(asked: requests.Window, person: Who) -> None:
        """Put the rows of the person's window back into the queue."""
        project.release(by=person.name, holder=asked.holder)

    @api.post("/decide")
    def decide(asked: requests.Decide, person: Who) -> Response:
        """Record the person's decision on a row that they were handed, and answer with its number."""
        _check_handed(project, person, asked.id, asked.batch)
        fields = asked.model_copy(update={"request": _own_key(person, asked.request)}).model_dump()
        return _json(project.decide(**fields, by=person.name, overrule=person.role == LEAD))

    @api.post("/undo")
    def undo(asked: requests.Undo, person: Who) -> None:
        """Take back one of the person's own decisions."""
        project.undo(_own_key(person, asked.decision), by=person.name, holder=asked.holder)

    @api.post("/skip")
    def skip(asked: requests.Skip, person: Who) -> None:
        _check_handed(project, person, asked.id, asked.batch)
        project.skip(**dict(asked), by=person.name)

    @api.post("/unskip")
    def unskip(asked: requests.Unskip, person: Who) -> None:
        if asked.id is not None:
            _check_handed(project, person, asked.id, asked.batch)
        project.unskip(**dict(asked), by=person.name)


def _add_lookup_routes(api: APIRouter, project: "Project") -> None:
    """Add the routes by which a coder looks up rows, categories and history."""

    @api.get("/row")
    def row(id: str, batch: str, person: Who) -> Response:
        """Answer with a row's card. A coder's shows only their own decision."""
        _check_handed(project, person, id, batch)
        return _json(project.row(id, batch=batch, by=person.name, own=person.role != LEAD))

    @api.get("/categories")
    def categories(
        person: Who,
        query: Words,
        id: str | None = None,
        batch: str | None = None,
        n: Count = 20,
        skip: Skipped = 0,
    ) -> Response:
        """Answer with a page of the categories that fit a query."""
        if id is not None:
            _check_handed(project, person, id, batch)
        return _json({"found": project.categories(query, n=n, skip=skip, id=id, batch=batch)})

    @api.get("/subcategories")
    def subcategories(under: str | None = None, n: Count = 200, skip: Skipped = 0) -> Response:
        """Answer with a page of the categories right `under` one, or at the top."""
        found = project.subcategories(under)[skip : skip + n]
        return _json({"found": found, "parent": Category.of(project.taxonomy, under) if under else under})

    @api.get("/history")
    def history(
        person: Who,
        query: Words = "",
        batch: str | None = None,
        by: str | None = None,
        n: Count = 50,
        skip: Skipped = 0,
    ) -> Response:
        """Answer with the rows that fit a query. A coder gets only their own decisions."""
        if person.role == LEAD:
            return _json(project.history(query, batch=batch, by=by, n=n, skip=skip))
        found = project.history(query, batch=batch, by=person.name, n=n, skip=skip)
        return _json([each.seen_by(person.name) for each in found])


def _add_batch_routes(api: APIRouter, project: "Project", uploads: Uploads) -> None:
    """Add the lead's routes for status, uploads, runs, exports and reports."""
    runner = Runner(project)

    def download(ending: str, write: Callable[[Path], object]) -> Response:
        """Have `write` make a temporary file with this ending, and send it to be saved."""
        write(path := uploads.folder / f"{secrets.token_hex(8)}.{ending}")
        headers = {"Cache-Control": "no-store"}
        return FileResponse(path, headers=headers, filename=path.name, background=BackgroundTask(path.unlink))

    @api.get("/status")
    def status() -> Response:
        return _json(project.status(shares=False).figures)

    @api.post("/preview")
    def preview(asked: requests.PreviewUpload) -> Response:
        """Answer with how an upload would be read."""
        with uploads.upload(asked.upload) as path:
            read = project.preview(path, **asked.options)
        return _json(replace(read, fault=worded_for_page(read.fault)))

    @api.post("/add")
    def add(asked: requests.Add) -> Response:
        """Add an upload as a batch."""
        with uploads.upload(asked.upload) as path:
            added = project.add(path, **asked.options)
        losses = {"dropped": added.dropped, "withdrawn": added.withdrawn}
        return _json({"text": str(added), "batch": added.batch, **losses})

    @api.post("/label")
    def label(asked: requests.Label, person: Who) -> Response:
        """Record the labels in an upload as the person's decisions."""
        with uploads.upload(asked.upload) as path:
            labelled = project.label(path, by=person.name, **asked.options)
        return _json({"text": str(labelled), "decided": labelled.decided})

    @api.post("/remove")
    def remove(asked: requests.Remove) -> Response:
        """Remove a batch, or say what that would do."""
        removed = project.remove(**dict(asked))
        return _json({"text": str(removed), "contents": removed.contents, "decisions": removed.decisions})

    @api.post("/run")
    def start_run() -> Response:
        """Start a run in the background, and answer with its state."""
        runner.start()
        return _json(runner.state)

    @api.get("/run")
    def run_state() -> Response:
        return _json(runner.state)

    @api.get("/export")
    def export(format: Literal["csv", "xlsx"], batch: str | None = None, queue: bool = False) -> Response:
        """Send the answers, or the queue, as a file."""
        return download(format, lambda path: project.export(path, batch=batch, queue=queue))

    @api.get("/report")
    def report(format: Literal["html", "xlsx"], batch: str, level: int | None = None) -> Response:
        """Send a batch's report as a file."""
        return download(format, lambda path: project.report(path, batch=batch, level=level))


def _add_quality_routes(api: APIRouter, project: "Project") -> None:
    """Add the lead's routes for coders' records, suspect labels and shares."""

    @api.get("/coders")
    def coders() -> Response:
        return _json(project.coders())

    @api.post("/send-back")
    def send_back(asked: requests.SendBack, person: Who) -> Response:
        return _json(project.send_back(**dict(asked), by=person.name))

    @api.get("/suspects")
    def suspects() -> Response:
        return _json(project.suspects(n=100))

    @api.get("/shares")
    def shares(batch: str, level: int | None = None) -> Response:
        """Answer with a batch's shares, and the number of levels in the taxonomy."""
        taxonomy = project.taxonomy
        return _json(
            {"shares": project.shares(batch, level=level), "depth": max(map(taxonomy.depth, taxonomy))}
        )


def _json(body: object) -> Response:
    """Build a JSON response that no cache keeps."""
    return Response(to_json(body), media_type="application/json", headers={"Cache-Control": "no-store"})
