"""The routes."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Annotated, TypeVar

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Response
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic_core import to_json

from taxolearn import __version__
from taxolearn._runtime.errors import InputError
from taxolearn._web.guards import guarded_route
from taxolearn._web.limits import MAX_CHILDREN, MAX_EXPLAINED, MAX_K
from taxolearn._web.model import answering, schemas
from taxolearn._web.model.answering import count_characters
from taxolearn._web.model.batching import Batcher
from taxolearn._web.model.monitoring import Monitor
from taxolearn._web.model.watching import WatchedModel
from taxolearn._web.pages import add_page

Result = TypeVar("Result")

_WORKERS = 4  # enough to overtake a long batch. More would only fight for the interpreter, and hold memory
_LONG = 20_000  # characters. A longer input joins no batch, where it would hold up the others


def build_app(
    watched: WatchedModel, token: str | None, max_body_bytes: int, max_batch: int, examples: bool
) -> FastAPI:
    """Build the application that serves a model: its page, its API, /health and /metrics."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with watched.watching():
            yield

    # FastAPI's own pages of documentation load scripts from elsewhere.
    app = FastAPI(title="taxolearn", version=__version__, docs_url=None, redoc_url=None, lifespan=lifespan)
    monitor = Monitor()
    app.add_middleware(monitor.timing)
    add_page(app, __package__)

    @app.get("/health")
    async def health() -> schemas.Health:
        """Answers only once a model is loaded and warm. It needs no token."""
        return schemas.Health(status="ok", generation=watched.generation, reload_failed=watched.reload_failed)

    # The routes from here on are guarded. A router of their own would add a tenth to a prediction's time.
    router = app.router
    router.route_class = guarded_route(token, max_body_bytes)
    router.dependencies = [Depends(HTTPBearer(auto_error=False))] if token else []  # only tells the schema
    router.responses = {"4XX": {"model": schemas.Refusal, "description": "Refused, with the reason"}}
    _add_model_routes(router, watched, monitor, max_batch, examples)

    @router.get("/metrics", include_in_schema=False)
    async def metrics() -> Response:
        figures = monitor.exposition(watched.generation, watched.reload_failed)
        return Response(figures, media_type=CONTENT_TYPE_LATEST)

    return app


def _add_model_routes(
    router: APIRouter, watched: WatchedModel, monitor: Monitor, max_batch: int, examples: bool
) -> None:
    """Add the routes that predict, explain, and describe the model and its taxonomy."""
    pool = ThreadPoolExecutor(_WORKERS, "taxolearn-answer")

    async def answer(work: Callable[..., Result], *arguments: object) -> Result:
        """Run `work` on the current model in a worker thread."""
        return await asyncio.wrap_future(pool.submit(work, watched.model, *arguments))

    async def predictions(
        options: answering.AnswerOptions, inputs: Sequence[object], is_batch: bool
    ) -> tuple[list, dict]:
        """Answer inputs, on the event loop if that is quick, and count them for the metrics."""
        if options.examples and not examples:
            raise InputError("This server shows no training texts. Start it with --examples to allow that.")
        if answering.is_quick(model := watched.model, inputs, options):
            rows, shared = answering.predictions(model, inputs, options, is_batch)
        else:
            rows, shared = await answer(answering.predictions, inputs, options, is_batch)
        monitor.count(rows, shared["promise"])
        return rows, shared

    async def answer_each(options: answering.AnswerOptions, inputs: Sequence[object]) -> list[answering.Json]:
        """Answer inputs together, each with a whole response of its own."""
        rows, shared = await predictions(options, inputs, False)
        return [shared | row for row in rows]

    batcher = Batcher(answer_each)

    @router.post("/predict", response_model=schemas.PredictResponse)
    async def predict(request: schemas.PredictRequest) -> Response:
        """Suggest categories for one input."""
        options = answering.AnswerOptions.of(request)
        if count_characters(request.input) > _LONG:
            return _unvalidated_response((await answer_each(options, [request.input]))[0])
        return _unvalidated_response(await batcher.answer(options, request.input))

    @router.post("/predict/batch", response_model=schemas.BatchResponse)
    async def predict_batch(request: schemas.BatchRequest) -> Response:
        """Suggest categories for each of several inputs, in order."""
        if (size := len(request.inputs)) > max_batch:
            raise HTTPException(
                413, f"The batch has {size:,} inputs, and the limit is {max_batch:,}. Split it."
            )
        rows, shared = await predictions(answering.AnswerOptions.of(request), request.inputs, True)
        return _unvalidated_response({"predictions": rows, **shared})

    @router.post("/explain", response_model=schemas.ExplainResponse)
    async def explain(request: schemas.ExplainRequest) -> answering.Json:
        """The path to the best label, with the words for and against each step."""
        if count_characters(request.input) > MAX_EXPLAINED:
            raise HTTPException(413, f"Only {MAX_EXPLAINED:,} characters can be explained. Shorten the text.")
        return await answer(answering.explanation, request.input, examples)

    @router.get("/taxonomy", response_model=schemas.TaxonomyResponse)
    async def taxonomy(
        node: str | None = None,
        offset: Annotated[int, Query(ge=0)] = 0,
        limit: Annotated[int, Query(ge=1, le=MAX_CHILDREN)] = 100,
    ) -> answering.Json:
        """A page of a category's children, or of the roots."""
        return await answer(answering.branch, node, offset, limit)

    @router.get("/taxonomy/search", response_model=schemas.SearchResponse)
    async def search(
        query: Annotated[str, Query(max_length=1000)] = "", limit: Annotated[int, Query(ge=1, le=MAX_K)] = 20
    ) -> answering.Json:
        """Find categories by their codes, names, synonyms and descriptions, best first."""
        return await answer(answering.search, query, limit)

    @router.get("/model", response_model=schemas.ModelResponse)
    async def model() -> answering.Json:
        """What the model reads and gives."""
        file = {"name": watched.name, "checksum": watched.checksum, "reload_failed": watched.reload_failed}
        return await answer(answering.description, examples) | file


def _unvalidated_response(body: answering.Json) -> Response:
    """Return a JSON response without checking its schema, which would take longer than predicting."""
    return Response(to_json(body), media_type="application/json")
