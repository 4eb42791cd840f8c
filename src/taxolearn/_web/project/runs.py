"""A run in the background, whose progress the page asks for."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from taxolearn._runtime.errors import InputError
from taxolearn._runtime.progress import Advance, showing

if TYPE_CHECKING:
    from taxolearn._project.project import Project


@dataclass
class RunState:
    running: bool = False
    step: str = ""
    share: float | None = None  # of the step that is done, if its size is known
    news: tuple[str, ...] = ()
    error: str = ""


class Runner:
    def __init__(self, project: "Project") -> None:
        self._project, self._lock, self.state = project, threading.Lock(), RunState()

    def start(self) -> None:
        """Stopping the server stops the run, which loses nothing."""
        with self._lock:
            if not self.state.running:
                self.state = RunState(True, "Running")
                threading.Thread(target=self._run, daemon=True).start()

    def _run(self) -> None:
        outcome = RunState(error="The run failed. The server's log says why.")
        try:
            with showing(self._step):
                outcome = RunState(news=self._project.run().done or ("Nothing was due.",))
        except (InputError, OSError) as error:
            outcome = replace(outcome, error=str(error))
        finally:
            self.state = outcome

    @contextmanager
    def _step(self, title: str, total: float | None) -> Iterator[Advance]:
        outer, own = self.state, RunState(True, title, 0 if total else None)

        def advance(done: float) -> None:
            own.share = (own.share or 0) + done / total if total else None

        self.state = own
        try:
            yield advance
        finally:
            self.state = outer
