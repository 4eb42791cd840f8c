"""How long work reports itself. The library is silent unless a display is installed."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[float], None]
Display = Callable[[str, float | None], AbstractContextManager[Advance]]

log = logging.getLogger("taxolearn")
_display: ContextVar[Display | None] = ContextVar("display", default=None)


def progress(title: str | None, total: float | None = None) -> AbstractContextManager[Advance]:
    """Open a bar for `total` units of work. Call what it yields with each amount done.

    Without a title, nothing is shown.
    """
    display = _display.get()
    if display is None or title is None:
        return nullcontext(lambda _done: None)
    return display(title, total)


@contextmanager
def showing(display: Display) -> Iterator[None]:
    """Within the block, draw progress bars with this display."""
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)
