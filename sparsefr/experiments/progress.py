"""Progress messages of a long run, on standard error."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn

from ..kernels.compiled import can_cache
from ..kernels.events import on_compile


@contextlib.contextmanager
def progress_bar(title: str, total: int, shown: bool) -> Iterator[Callable[[int], None]]:
    """Yields the function that advances the bar."""
    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    bar = Progress(*columns, console=Console(stderr=True), redirect_stdout=False)
    task = bar.add_task(title, total=total)
    with bar if shown else contextlib.nullcontext(), announcing_compilation(shown):
        yield lambda count: bar.advance(task, count)


@functools.cache
def announce_compilation() -> None:
    """Print the notice, once in each process."""
    outlook = (
        "Later runs skip this."
        if can_cache()
        else "Every run repeats this, as no cache folder is writable. Set NUMBA_CACHE_DIR to one."
    )
    print("Compiling the native solvers.", outlook, file=sys.stderr, flush=True)


def announcing_compilation(shown: bool = True) -> contextlib.AbstractContextManager:
    """Explains the wait when numba compiles, but not when it loads from its cache."""
    if not shown:
        return contextlib.nullcontext()
    return on_compile(lambda _: announce_compilation())
