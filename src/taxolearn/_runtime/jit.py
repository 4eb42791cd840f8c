"""The one way in which this package compiles a function."""

import hashlib
import inspect
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import is_jitted

from taxolearn._runtime.progress import log

Compiled = TypeVar("Compiled", bound=Callable[..., object])
int64 = cast(Callable[[object], int], np.int64)  # in a kernel, an int is that very type


def kernel(function: Compiled) -> Compiled:
    """Compile on first use, release the GIL, and keep the machine code on disk where that is possible."""
    return _compiled(function, {})


def inlined(function: Compiled) -> Compiled:
    """Compile a part of a kernel. It allocates nothing, and so need not count references to arrays."""
    return _compiled(function, {"forceinline": True, "_nrt": False, "no_cpython_wrapper": True})


def _compiled(function: Compiled, options: dict[str, bool]) -> Compiled:
    """Wrap a function in Numba's dispatcher, with these options beside the usual ones."""
    # Numba names a cache file after the function. It misses edits to other files, and fails on an
    # outdated cache that names a class which has gone.
    function.__qualname__ += f"_{_code_digest(function)}"
    compiler = cast(Callable[..., Compiled], numba.njit)  # whose declared options lack the private ones
    dispatcher = compiler(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)
    # A cache does not record whether bounds are checked, so a checked run must not share it.
    if is_jitted(dispatcher) and not os.environ.get("NUMBA_BOUNDSCHECK"):
        with suppress(RuntimeError):  # no folder is writable
            vars(dispatcher)["_cache"] = _QuickCache(function)
    return dispatcher


class _QuickCache(FunctionCache):
    """Loads machine code with only Numba's runtime started. Its own cache first imports the whole compiler.

    That would be a quarter of a short command's time. Should Numba drop the method that this calls, its own
    way is taken.
    """

    def load_overload(self, sig: object, target_context: object) -> object:
        if hasattr(self, "_load_overload"):
            rtsys.initialize(target_context)
            with suppress(PermissionError):  # on Windows, while another process writes it
                return self._load_overload(sig, target_context)
        return super().load_overload(sig, target_context)


def _code_digest(function: Callable[..., object]) -> str:
    """Hash the function's file, and those of this package's modules and kernels that it imports."""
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
