"""The error for a user's mistake, and help with wording it."""

import sys
import warnings
from collections.abc import Collection, Iterable
from importlib import import_module
from itertools import islice
from types import ModuleType


class InputError(ValueError):
    """Bad input. The message names the place and the remedy, and the command line shows only that."""


def listing(items: Collection[object], most: int = 5) -> str:
    """Quote the first few items for a message, and count the others."""
    shown = ", ".join(_shortened(repr(item)) for item in islice(items, most))
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, such as "1 row" or "2,000 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _shortened(text: str) -> str:
    """Cut a text to 100 characters."""
    return text if len(text) <= 100 else f"{text[:97]}..."


def check_choice(name: str, value: object, choices: Iterable[object]) -> None:
    """Refuse a setting that is none of the choices. The type counts too, so 1 is not True."""
    choices = list(choices)
    if not any(type(value) is type(choice) and value == choice for choice in choices):
        raise InputError(f"{name} must be one of {listing(choices, len(choices))}, not {value!r}.")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"This needs the package {error.name}, which comes with taxolearn's extra '{extra}'. "
            f'In taxolearn\'s source folder, run: pip install ".[{extra}]"'
        ) from error


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Issue a warning that points at the user's own line, however deep in this package the cause lies."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals["__name__"].startswith("taxolearn"):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
