"""The one way in which this package compiles a function."""

import hashlib
import inspect
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.extending import is_jitted

from taxolearn._runtime.progress import log

Compiled = TypeVar("Compiled", bound=Callable[..., object])
int64 = cast(Callable[[object], int], np.int64)  # in a kernel, an int is that very type


def kernel(function: Compiled) -> Compiled:
    """Compile on first use, release the GIL, and keep the machine code on disk where that is possible."""
    return _compiled(function)


def inlined(function: Compiled) -> Compiled:
    """A part of a kernel. It allocates nothing, and so is spared counting references to its arrays."""
    return _compiled(function, forceinline=True, _nrt=False, no_cpython_wrapper=True)


def _compiled(function: Callable[..., object], **options: Any) -> Any:
    # Numba names a cache file after the function. It misses edits to other files, and fails on an
    # outdated cache that names a class which has gone.
    function.__qualname__ += f"_{_code_digest(function)}"
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        # A cache does not record whether bounds are checked, so a checked run must not share it.
        return numba.njit(function, cache=not os.environ.get("NUMBA_BOUNDSCHECK"), **options)
    except RuntimeError:  # no folder is writable
        return numba.njit(function, **options)


def _code_digest(function: Callable[..., object]) -> str:
    """Changes with the function's file, and with any of this package's modules or kernels that it imports."""
    parts = {_file_digest(inspect.getfile(function))}
    for value in function.__globals__.values():
        if isinstance(value, ModuleType) and value.__name__.startswith("taxolearn"):
            parts.add(_file_digest(inspect.getfile(value)))
        elif is_jitted(value) and value.py_func.__module__ != function.__module__:
            parts.add(_file_digest(inspect.getfile(value.py_func)) + value.py_func.__qualname__)
    return hashlib.sha256("".join(sorted(parts)).encode()).hexdigest()[:8]


@cache
def _file_digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


class _Announcer(event.Listener):
    """Says once why a first run is slow."""

    announced = False

    def on_start(self, started: event.Event) -> None:
        if not self.announced and started.data["dispatcher"].py_func.__module__.startswith("taxolearn"):
            self.announced = True
            log.info("Compiling for this processor. That takes up to half a minute, the first time only.")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())
