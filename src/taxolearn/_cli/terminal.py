"""What commands print: results on standard output; notes, progress and errors on standard error."""

import io
import logging
import os
import re
import signal
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NoReturn

import click

from taxolearn._runtime.atomic import check_output
from taxolearn._runtime.errors import InputError
from taxolearn._runtime.progress import Advance, log, showing

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
CHECK_FAILED = 3  # an exit status. Click has 1 for bad input, and 2 for bad flags
_QUICK = 0.4  # seconds. Work that ends sooner gets no bar


def say(text: object, *, note: bool = False) -> None:
    """Print a result or, on standard error, a `note`.

    Control characters are replaced, so that a user's text cannot steer the terminal.
    """
    click.echo(_CONTROL.sub("\ufffd", str(text)), err=note)


def fail_check(reason: str) -> NoReturn:
    """Print the reason and exit with status 3: the work is done, but a check that was asked for failed."""
    say(reason, note=True)
    raise click.exceptions.Exit(CHECK_FAILED)


class Output(click.Path):
    """The type of a flag that names a file to write.

    It must be none of the command's other paths, except for the parameters that it `may_replace`.
    """

    def __init__(self, *may_replace: str) -> None:
        super().__init__()
        self.may_replace = may_replace


class Command(click.Command):
    """A command that refuses to run if an output would overwrite one of its other files."""

    def invoke(self, ctx: click.Context) -> object:
        """Check each output against the command's other paths, then run it."""
        paths = {}
        for parameter in self.params:
            if parameter.name and isinstance(parameter.type, click.Path):
                paths[parameter.name] = parameter.type
        for name, kind in paths.items():
            if isinstance(kind, Output):
                others = [ctx.params[other] for other in paths if other not in (name, *kind.may_replace)]
                check_output(ctx.params[name], [path for given in others for path in _each(given)])
        return super().invoke(ctx)


def _each(given: str | tuple[str, ...] | None) -> tuple[str | None, ...]:
    """Return the values of a parameter, which has several if it may be repeated."""
    return given if isinstance(given, tuple) else (given,)


class _Terminated(KeyboardInterrupt):
    """Raised on SIGTERM. It unwinds as Ctrl-C does, so that no half-written file is left."""


def _terminate(*_: object) -> None:
    """Handle SIGTERM by raising `_Terminated`."""
    raise _Terminated


class Commands(click.Group):
    """The top group of commands, which turns errors into short messages and exit statuses."""

    def main(self, *args: Any, **keywords: Any) -> Any:
        """Run the command line with its arguments as they were typed.

        On Windows, Click would expand a quoted pattern like 'label*' to the names of files.
        """
        return super().main(*args, **keywords, windows_expand_args=False)

    def list_commands(self, ctx: click.Context) -> list[str]:
        """List the commands in the order in which they were added, not by name."""
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> object:
        """Run a command, and report bad input, file errors, lack of memory or Ctrl-C with no traceback."""
        try:
            with _terminal_output():
                return super().invoke(ctx)
        except InputError as error:
            raise click.ClickException(_CONTROL.sub("\ufffd", str(error))) from error
        except BrokenPipeError:
            raise  # Click ends quietly, as `| head` expects
        except OSError as error:
            raise click.ClickException(f"{error.filename or 'A file'}: {error.strerror or error}.") from error
        except MemoryError as error:
            raise click.ClickException(
                "Out of memory. Use fewer rows, fewer trees or a smaller -k."
            ) from error
        except KeyboardInterrupt as stop:
            say("Stopped.", note=True)
            # Drafts are cleared by now, and a thread that is compiling would hold up a normal exit.
            os._exit(128 + (signal.SIGTERM if isinstance(stop, _Terminated) else signal.SIGINT))


class _NoteHandler(logging.Handler):
    """Prints log records on standard error."""

    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage(), note=True)


@contextmanager
def _terminal_output() -> Iterator[None]:
    """Within the block, show notes, warnings and progress on standard error, and stop cleanly on SIGTERM."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            earlier_handler = signal.signal(signal.SIGTERM, _terminate)
            stack.callback(signal.signal, signal.SIGTERM, earlier_handler)
        stack.callback(log.setLevel, log.level)
        log.setLevel(logging.INFO)
        notes = _NoteHandler()
        log.addHandler(notes)
        stack.callback(log.removeHandler, notes)
        stack.enter_context(warnings.catch_warnings())
        warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}", note=True)
        if sys.stderr.isatty():
            stack.enter_context(showing(_ProgressBars().bar))
        yield


class _ProgressBars:
    """The progress bars that are drawn on standard error."""

    def __init__(self) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

        columns = (
            "{task.description}",
            BarColumn(),
            TaskProgressColumn(text_format_no_percentage="{task.completed:,}"),
        )
        console = Console(stderr=True)
        self._progress = Progress(
            *columns, TimeElapsedColumn(), console=console, transient=True, redirect_stdout=False
        )

    @contextmanager
    def bar(self, title: str, total: float | None) -> Iterator[Advance]:
        """Show a bar while the block runs, once it proves slow. Yield the function that advances it."""
        started, task = time.monotonic(), self._progress.add_task(title, total=total, visible=False)

        def advance(done: float) -> None:
            """Add `done` to the bar, and show it if the work has proved slow."""
            slow = time.monotonic() - started > _QUICK
            self._progress.update(task, advance=done, visible=slow)
            if slow:
                self._progress.start()

        try:
            yield advance
        finally:
            self._progress.remove_task(task)
            if not self._progress.tasks:
                self._progress.stop()
