"""The command that serves a model."""

import os

import click

from taxolearn._server.limits import MAX_BATCH, MAX_BODY_BYTES

_TOKEN_VARIABLE = "TAXOLEARN_TOKEN"


@click.command(context_settings={"show_default": True})
@click.argument("model", type=click.Path(exists=True, dir_okay=False))
@click.option("--host", default="127.0.0.1", help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, help="0 takes any free port.")
@click.option("--token", help=f"A bearer token that requests must carry. Safer: set {_TOKEN_VARIABLE}.")
@click.option("--max-body-bytes", type=click.IntRange(1), default=MAX_BODY_BYTES, help="The largest request.")
@click.option("--max-batch", type=click.IntRange(1), default=MAX_BATCH, help="The most inputs in a request.")
def serve(model: str, host: str, port: int, token: str | None, max_body_bytes: int, max_batch: int) -> None:
    """Answer over HTTP, with a page to try the model. Replace the file MODEL to swap in a new one."""
    from taxolearn import server

    # Click's own envvar would take an empty variable for none, and leave the server open by mistake.
    token = os.environ.get(_TOKEN_VARIABLE) if token is None else token
    server.serve(model, host=host, port=port, token=token, max_body_bytes=max_body_bytes, max_batch=max_batch)
