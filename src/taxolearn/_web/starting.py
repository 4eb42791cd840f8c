"""Starting a server. The packages of the extra `server` are imported only when one starts."""

from __future__ import annotations

import gc
import os
import re
import socket
from collections.abc import Callable, Collection
from functools import partial
from ipaddress import ip_address
from typing import TYPE_CHECKING

from taxolearn._runtime.errors import InputError, import_extra
from taxolearn._runtime.parameters import check_whole
from taxolearn._runtime.progress import log
from taxolearn._web.limits import MAX_BATCH, MAX_BODY_BYTES, SHUTDOWN_SECONDS, WORKER_START_SECONDS

if TYPE_CHECKING:
    from fastapi import FastAPI
    from starlette.types import ASGIApp


def create_app(
    model_path: str | os.PathLike[str],
    *,
    token: str | None = None,
    max_body_bytes: int = MAX_BODY_BYTES,
    max_batch: int = MAX_BATCH,
    examples: bool = False,
) -> FastAPI:
    """Build an ASGI application that answers with a model. It needs the extra `server`.

    The model is loaded and warm. While the application runs, it follows changes to the model's file.

    Parameters
    ----------
    model_path : str or path
        The model's file.
    token : str, optional
        A secret that requests must send, in the header `Authorization: Bearer TOKEN`.
    max_body_bytes : int, default=4000000
        The largest request body that is accepted.
    max_batch : int, default=1000
        The most rows in one request.
    examples : bool, default=False
        Let clients read the training texts that the model keeps.

    Returns
    -------
    fastapi.FastAPI
        The application, for any ASGI server or to mount in another.

    Examples
    --------
    >>> from taxolearn import TextClassifier
    >>> from taxolearn.server import create_app
    >>> texts, labels = ["bakes bread", "works on a ward"], ["baker", "nurse"]
    >>> TextClassifier(preset="fast").fit(texts, labels).save("jobs.model")
    >>> app = create_app("jobs.model", token="a-long-secret")
    """
    check_token(token)
    check_whole("max_body_bytes", max_body_bytes, 1)
    check_whole("max_batch", max_batch, 1)
    import_extra("fastapi", "server")
    from taxolearn._web.model.app import build_app
    from taxolearn._web.model.watching import WatchedModel

    watched = WatchedModel(model_path)
    if examples and not watched.model.has_examples:
        log.warning("This model keeps no texts to show. Train it with the default preset and --keep-texts.")
    return build_app(watched, token, max_body_bytes, max_batch, examples)


def serve(
    model_path: str | os.PathLike[str],
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    token: str | None = None,
    max_body_bytes: int = MAX_BODY_BYTES,
    max_batch: int = MAX_BATCH,
    examples: bool = False,
    allowed_hosts: Collection[str] = (),
    root_path: str = "",
    workers: int = 1,
) -> None:
    """Serve a model over HTTP until interrupted, by `create_app`'s application.

    Parameters
    ----------
    model_path : str or path
        The model's file.
    host : str, default="127.0.0.1"
        The address to listen on.
    port : int, default=8000
        The port to listen on; 0 takes any free one.
    token : str, optional
        A secret that requests must send, in the header `Authorization: Bearer TOKEN`.
    max_body_bytes : int, default=4000000
        The largest request body that is accepted.
    max_batch : int, default=1000
        The most rows in one request.
    examples : bool, default=False
        Let clients read the training texts that the model keeps.
    allowed_hosts : collection of str, optional
        The host names under which a proxy offers the server.
    root_path : str, default=""
        The prefix under which a proxy offers it, such as "/codes".
    workers : int, default=1
        The number of processes that answer.

    Examples
    --------
    >>> from taxolearn.server import serve
    >>> serve("jobs.model", port=8000, workers=2)  # doctest: +SKIP
    """
    make_app = partial(
        create_app,
        model_path,
        token=token,
        max_body_bytes=max_body_bytes,
        max_batch=max_batch,
        examples=examples,
    )
    run(make_app, str(model_path), host, port, token, allowed_hosts, root_path, workers)


def run(
    make_app: Callable[[], ASGIApp],
    title: str,
    host: str,
    port: int,
    token: str | None,
    allowed_hosts: Collection[str] = (),
    root_path: str = "",
    workers: int = 1,
    check_exposed: Callable[[], None] | None = None,
) -> None:
    """Serve any application, with the Host check, the limits on clients and a bounded shutdown.

    Beyond loopback and without a token it warns, or calls `check_exposed`, which may refuse.
    """
    check_whole("workers", workers, 1)
    if not re.fullmatch(r"(/[\w.~-]+)*/?", root_path, re.ASCII):
        raise InputError(f"The root path must be a prefix such as /codes, not {root_path!r}.")
    names = [allowed_hosts] if isinstance(allowed_hosts, str) else list(allowed_hosts)
    if wrong := [name for name in names if not re.fullmatch(r"\*|[\w.:\[\]-]+", name)]:
        raise InputError(f"An allowed host must be a name such as codes.example.org, not {wrong[0]!r}.")
    uvicorn = import_extra("uvicorn", "server")
    import_extra("httptools", "server")
    from taxolearn._web.guards import HostCheck
    from taxolearn._web.processes import Connection

    app = make_app()  # also for workers, so that a fault is reported once and the kernels are compiled once
    with _listen(host, port) as listener:
        address, port = listener.getsockname()[:2]
        local, host = ip_address(address).is_loopback, f"[{host}]" if ":" in host else host
        if token is None and not local:
            if check_exposed:
                check_exposed()
            else:
                log.warning("Anyone who can reach this machine can use it. Set a token to prevent that.")
        checks_host = bool(names) or (local and token is None)
        names = [host, *names] if checks_host else ["*"]
        configure = partial(
            uvicorn.Config,
            http=Connection,
            ws="none",
            root_path=root_path.rstrip("/"),
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
            timeout_worker_healthcheck=WORKER_START_SECONDS,
            log_level="warning",
            access_log=False,
            workers=workers,
        )
        log.info(f"Serving {title} at http://{host}:{port}/")
        if workers == 1:
            gc.freeze()  # or each full collection would walk all that was imported, while requests wait
            uvicorn.Server(configure(HostCheck(app, names))).run([listener])
        else:
            from taxolearn._web.processes import supervise, worker_app

            del app
            supervise(configure(partial(worker_app, make_app, names), factory=True), listener)


def check_token(token: str | None) -> None:
    """Raise an `InputError` if a token is given that cannot be sent in a header."""
    if token is not None and not re.fullmatch(r"[!-~]+", token):
        raise InputError("The token is empty, or has spaces or characters outside ASCII. Choose another.")


def _listen(host: str, port: int) -> socket.socket:
    """Open a listening socket, or raise an `InputError` that says why that failed."""
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Cannot listen on {host}, port {port} ({error}). Choose another port or host."
        ) from error
    # asyncio sets this only on sockets of its own making. Without it, each answer waits for a delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
