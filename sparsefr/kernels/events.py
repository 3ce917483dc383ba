"""Observing numba's compiler, so that its time can be announced and left out of measurements."""

import contextlib
from collections.abc import Callable
from time import perf_counter
from typing import Any

from numba.core import event


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """The result and its seconds, less compiling. A warm-up may not reach every kernel."""
    compiling: list[float] = []
    with event.install_timer("numba:compiler_lock", compiling.append):
        started = perf_counter()
        result = function(*arguments)
        elapsed = perf_counter() - started
    return result, elapsed - sum(compiling)


def on_compile(report: Callable[[bool], Any]) -> contextlib.AbstractContextManager:
    """Within this, `report` gets True when numba starts to compile, and False when it ends."""
    return event.install_listener("numba:compile", _OutermostListener(report))


def on_compile_or_load(report: Callable[[bool], Any]) -> contextlib.AbstractContextManager:
    """As `on_compile`, but loading a kernel from the cache is reported too."""
    return event.install_listener("numba:compiler_lock", _OutermostListener(report))


class _OutermostListener(event.Listener):
    """Reports only the outermost of nested events."""

    def __init__(self, report: Callable[[bool], Any]) -> None:
        self.report, self.depth = report, 0

    def on_start(self, _: Any) -> None:
        self.depth += 1
        if self.depth == 1:
            self.report(True)

    def on_end(self, _: Any) -> None:
        self.depth -= 1
        if self.depth == 0:
            self.report(False)
