"""How commands speak: results on standard output; notes, progress and errors on standard error."""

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
    """Print text that may hold a user's words, without letting them steer the terminal."""
    click.echo(_CONTROL.sub("\ufffd", str(text)), err=note)


def fail_check(reason: str) -> NoReturn:
    """End a command whose work is done, but which was asked to fail on what it found."""
    say(reason, note=True)
    raise click.exceptions.Exit(CHECK_FAILED)


class Output(click.Path):
    """A file to write. It must be none of the command's other paths, except for those that it may replace."""

    def __init__(self, *may_replace: str) -> None:
        super().__init__()
        self.may_replace = may_replace


class Command(click.Command):
    def invoke(self, ctx: click.Context) -> object:
        paths = {
            each.name: each.type for each in self.params if isinstance(each.type, click.Path) and each.name
        }
        for name, kind in paths.items():
            if isinstance(kind, Output):
                check_output(
                    ctx.params[name], [ctx.params[x] for x in paths if x not in (name, *kind.may_replace)]
                )
        return super().invoke(ctx)


class _Terminated(KeyboardInterrupt):
    """Unwinds as Ctrl-C does, so that no draft is left."""


def _terminate(*_: object) -> None:
    raise _Terminated


class Commands(click.Group):
    def main(self, *args: Any, **keywords: Any) -> Any:
        """On Windows, Click would expand a quoted pattern like 'label*' to the names of files."""
        return super().main(*args, **keywords, windows_expand_args=False)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> object:
        try:
            with _speaking():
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


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage(), note=True)


@contextmanager
def _speaking() -> Iterator[None]:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, _terminate))
        stack.callback(log.setLevel, log.level)
        log.setLevel(logging.INFO)
        log.addHandler(notes := _Notes())
        stack.callback(log.removeHandler, notes)
        stack.enter_context(warnings.catch_warnings())
        warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}", note=True)
        if sys.stderr.isatty():
            stack.enter_context(showing(_Bars().bar))
        yield


class _Bars:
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
        started, task = time.monotonic(), self._progress.add_task(title, total=total, visible=False)

        def advance(done: float) -> None:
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
