"""Commands whose result is printed in words or, with --json, as data."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict, is_dataclass
from typing import NamedTuple

import click

from taxolearn._cli.terminal import Command, fail_check, say


class Result(NamedTuple):
    """What a command has to print: in words, and as the data for --json."""

    text: str
    figures: object
    failure: str = ""  # why the exit status is to say that a check failed

    @classmethod
    def of(cls, found: object) -> Result:
        """Make the result of a dataclass that prints itself."""
        return cls(str(found), found)

    @classmethod
    def of_list(cls, found: Sequence[object], otherwise: str) -> Result:
        """Make a result with a line for each item, or with the text `otherwise` if there are none."""
        return cls("\n".join(map(str, found)) or otherwise, found)


class ResultCommand(Command):
    """A command whose function returns a Result, which is printed in words or, with --json, as data."""

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        """Return the command's own parameters, and --json."""
        return [*super().get_params(ctx), _JSON]

    def invoke(self, ctx: click.Context) -> None:
        """Run the command, print its result, and exit with status 3 if it reports a failed check."""
        result = super().invoke(ctx)
        assert isinstance(result, Result)
        if ctx.meta.get(_WANTS_JSON):
            say(json.dumps(result.figures, indent=2, default=_as_plain_data))
        elif result.text:
            say(result.text)
        if result.failure:
            fail_check(result.failure)


def wants_json() -> bool:
    """Tell whether the running command was given --json."""
    return bool(click.get_current_context().meta.get(_WANTS_JSON))


def _as_plain_data(found: object) -> object:
    """Convert a dataclass for `json.dumps`: to its `figures` if it has any, or else to its fields."""
    if not is_dataclass(found) or isinstance(found, type):
        raise TypeError(f"{type(found).__name__} is no data.")
    return getattr(found, "figures", None) or asdict(found)


_WANTS_JSON = "taxolearn.json"
_JSON = click.Option(
    ["--json"],
    is_flag=True,
    expose_value=False,
    callback=lambda ctx, _, value: ctx.meta.__setitem__(_WANTS_JSON, value),
    help="Print the result as JSON.",
)
