"""The kernel loader. A kernel is a plain function that runs as it is on tiny jobs and through numba on others.

Kernels allocate nothing: callers pass in every array. That keeps compilation short and calls free of reference
counting. Uncompiled, arithmetic on narrow integers wraps, so kernels widen such values with `int` first.
"""

import pickle
import threading
import types
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any, TypeVar

from bnkit.runtime.notices import notice, progress

F = TypeVar("F", bound=Callable[..., Any])

# About as many uncompiled inner-loop steps as take the time of loading numba.
UNCOMPILED_STEPS = 400_000

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_inlined: dict[Callable[..., Any], bool] = {}
_registered: set[Callable[..., Any]] = set()
_dispatchers: dict[Callable[..., Any], Any] = {}
_lock = threading.RLock()
_spent = 0.0


def kernel(function: F) -> F:
    _inlined[function] = False
    return function


def inlined(function: F) -> F:
    """A kernel that is too small, or takes too many arrays, to be worth a call."""
    _inlined[function] = True
    return function


def popcount(word: Any) -> int:
    """The number of set bits. Compiled, it is one instruction."""
    return int(word).bit_count()


def index(position: Any) -> Any:
    """An index that is known not to be negative. Compiled, it skips the test for counting from the end."""
    return position


def short_loops() -> None:
    """Marks a kernel whose loops run a few times each. Unrolling them would cost more than it saves."""


def runner(function: F, steps: float) -> F:
    """The kernel in the form that suits a job of about this many inner-loop steps."""
    global _spent
    if function not in _dispatchers:
        _spent += steps
        if _spent <= UNCOMPILED_STEPS:
            return function
    with _lock:
        if function not in _dispatchers:
            _dispatchers[function] = _dispatcher(function)
        return _dispatchers[function]


def _callees(function: Callable[..., Any], found: dict[Callable[..., Any], None]) -> dict[Callable[..., Any], None]:
    found[function] = None
    names = function.__code__.co_names
    named = [function.__globals__.get(name) for name in names]
    modules = [vars(module) for module in named if isinstance(module, types.ModuleType)]
    for callee in named + [module.get(name) for module in modules for name in names]:
        if isinstance(callee, types.FunctionType) and callee in _inlined and callee not in found:
            _callees(callee, found)
    return found


def _dispatcher(function: Callable[..., Any]) -> Any:
    numba = load_numba()
    reached = _callees(function, {})
    for callee in reached.keys() - _registered:
        numba.extending.register_jitable(forceinline=_inlined[callee], **_OPTIONS)(callee)
        _registered.add(callee)
    # numba's cache watches only the entry's own file, so the name carries a stamp of the others.
    stamp = 0
    for path in sorted({__file__, *(callee.__code__.co_filename for callee in reached)}):
        with open(path, "rb") as source:
            stamp = zlib.crc32(source.read(), stamp)
    entry = types.FunctionType(function.__code__, function.__globals__)
    entry.__qualname__ = f"{function.__name__}_{stamp:08x}"
    try:
        dispatcher = numba.njit(cache=True, nogil=True, **_OPTIONS)(entry)
    except RuntimeError:
        notice("no folder for compiled code is writable, so each run compiles again; set NUMBA_CACHE_DIR to one")
        return numba.njit(nogil=True, **_OPTIONS)(entry)
    # Before reading its cache, numba imports all that it could compile, which takes longer than most jobs.
    # Kernels that allocate nothing need none of it, and a real compilation imports it anyway.
    with suppress(AttributeError):
        store = dispatcher._cache
        store.load_overload = partial(_from_cache, store._load_overload)
    return dispatcher


def _from_cache(load: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return load(*arguments)
    except (OSError, EOFError, pickle.UnpicklingError):  # a damaged entry is compiled again
        return None


@cache
def load_numba() -> Any:
    import numba
    import numba.extending
    from numba.core import event

    extend = numba.extending
    extend.type_callable(popcount)(lambda context: lambda word: numba.int64)
    extend.lower_builtin(popcount, numba.uint64)(lambda context, builder, signature, given: builder.ctpop(given[0]))
    extend.type_callable(index)(lambda context: lambda position: numba.uint64)
    extend.lower_builtin(index, numba.types.Integer)(
        lambda context, builder, signature, given: context.cast(builder, given[0], signature.args[0], numba.int64)
    )

    extend.type_callable(short_loops)(lambda context: lambda: numba.none)
    extend.lower_builtin(short_loops)(
        lambda context, builder, *_: builder.function.attributes.add("optsize") or context.get_dummy_value()
    )

    class Announcer(event.Listener):  # type: ignore[misc]
        """Shows a spinner while the outermost compilation runs."""

        depth = 0

        def on_start(self, _: Any) -> None:
            self.depth += 1
            if self.depth == 1:
                self.spinner = progress("compiling, on the first run only")
                self.spinner.__enter__()

        def on_end(self, _: Any) -> None:
            self.depth -= 1
            if not self.depth:
                self.spinner.__exit__(None, None, None)

    event.register("numba:compile", Announcer())
    return numba
