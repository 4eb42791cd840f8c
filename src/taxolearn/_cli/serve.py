"""The command that serves a model."""

import os
from typing import Any

import click

from taxolearn._cli.file_options import Callback
from taxolearn._web.limits import MAX_BATCH, MAX_BODY_BYTES

_TOKEN_VARIABLE = "TAXOLEARN_TOKEN"


def listening_options(command: Callback) -> Callback:
    options = [
        click.option("--host", default="127.0.0.1", help="The address to listen on."),
        click.option("--port", type=click.IntRange(0, 65535), default=8000, help="0 takes any free port."),
        click.option(
            "--token", help=f"A bearer token that requests must carry. Safer: set {_TOKEN_VARIABLE}."
        ),
        click.option(
            "--allow-host", "allowed_hosts", multiple=True, metavar="NAME", help="A proxy's name. Repeatable."
        ),
        click.option("--root-path", default="", metavar="/PREFIX", help="The prefix that a proxy strips."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def chosen_token(given: str | None) -> str | None:
    """Click's own envvar would take an empty variable for none, and leave the server open by mistake."""
    return os.environ.get(_TOKEN_VARIABLE) if given is None else given


@click.command(context_settings={"show_default": True})
@click.argument("model", type=click.Path(exists=True, dir_okay=False))
@listening_options
@click.option("--max-body-bytes", type=click.IntRange(1), default=MAX_BODY_BYTES, help="The largest request.")
@click.option("--max-batch", type=click.IntRange(1), default=MAX_BATCH, help="The most inputs in a request.")
@click.option("--workers", type=click.IntRange(1), default=1, help="Processes that answer.")
def serve(model: str, token: str | None, **options: Any) -> None:
    """Answer over HTTP, with a page to try the model. Replace the file MODEL to swap in a new one."""
    from taxolearn import server

    server.serve(model, token=chosen_token(token), **options)
