"""What reaches the terminal: results on standard output, and all else on standard error."""

import contextlib
import os
import re
import signal
import sys
import sysconfig
import traceback
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..errors import SparseFRError, escape_controls, printable
from .options import READING

INTERRUPTED, MISTAKE = 130, 2


def one_line(text: str) -> str:
    return escape_controls(re.sub(r"\s*\n\s*", " ", text.strip()))


def as_options(text: str) -> str:
    """Advice that names the arguments of `load`, in the words of the command line."""
    text = re.sub(r"\bimage_shape=\((\d+), (\d+)\)", r"--image-shape \1x\2", text)
    return re.sub(
        rf"(?<= )({'|'.join(READING)})=(?!\()(?=(['\d])?)",
        lambda found: f"--{found[1].replace('_', '-')}" + (" " if found[2] else ""),
        text,
    )


def note(text: str) -> None:
    print(printable(one_line(text), sys.stderr), file=sys.stderr, flush=True)


@contextlib.contextmanager
def working() -> Iterator[None]:
    """Keeps standard output clean, gives each warning one line, and turns errors into messages."""
    seen: set[str] = set()

    def show_warning(message: Any, *_: Any, **__: Any) -> None:
        if str(message) not in seen:
            seen.add(str(message))
            note(f"Warning: {as_options(str(message))}")

    # Treat SIGTERM as Ctrl-C, so that a terminated job keeps its results.
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with warnings.catch_warnings(), _stdout_to_stderr():
            warnings.showwarning = show_warning
            warnings.filterwarnings("ignore", ".*adjusting the input task")  # joblib's, at Ctrl-C
            yield
    except KeyboardInterrupt:
        note("Interrupted.")
        raise typer.Exit(INTERRUPTED) from None
    except Exception as error:  # users' own code runs in here, and fails in any way
        note(f"Error: {_describe_error(error)}")
        raise typer.Exit(MISTAKE) from None
    finally:
        signal.signal(signal.SIGTERM, handler)


@contextlib.contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """Redirect the file descriptor too, which solvers in C and worker processes write to."""
    stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(stdout, 1)
        os.close(stdout)


def _describe_error(error: Exception) -> str:
    """The message, and the last line of the user's own code that led to it."""
    own_error = isinstance(error, SparseFRError)
    text = as_options(str(error)) if own_error else f"{type(error).__name__}: {error}"
    libraries = ("<", str(Path(__file__).parents[1]), *sysconfig.get_paths().values())
    frames = traceback.extract_tb((error.__cause__ or error).__traceback__)
    own = [f for f in frames if f.filename.endswith(".py") and not f.filename.startswith(libraries)]
    return f"{text} ({own[-1].filename}, line {own[-1].lineno})" if own else text


def show(table: Any, as_json: bool, hidden: tuple[str, ...] = ()) -> None:
    """Print the table. `hidden` columns are left out unless it is printed as JSON."""
    from ..data import results  # pandas is slow to import

    if as_json:
        sys.stdout.write(results.as_json(table))
    else:
        _print_table(*results.for_reading(table.drop(columns=list(hidden))))
    if table.attrs.get("interrupted"):
        raise typer.Exit(INTERRUPTED)


def _print_table(cells: Any, alignments: list[Any]) -> None:
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading, alignment in zip(cells.columns, alignments, strict=True):
        words = heading.replace("_per_", " per_").replace("_", " ").split(" ", 1)
        grid.add_column(Text("\n".join(words)), justify=alignment)
    for row in cells.map(printable).itertuples(index=False):
        grid.add_row(*map(Text, row))  # Text keeps [red] from being read as markup
    # At its natural width: squeezed into a narrow terminal, numbers would be cut short.
    console = Console(width=100_000)
    with console.capture() as captured:
        console.print(grid)
    write("".join(line.rstrip() + "\n" for line in captured.get().splitlines()))


def write(text: str) -> None:
    sys.stdout.write(printable(text))
