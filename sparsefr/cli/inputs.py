"""From the text of options to data, files and a cluster."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import joblib

from ..data.dataset import Dataset
from ..data.loading import load
from ..data.results import require_table_path, require_writable
from ..errors import InputError


def read(
    path: str, image_shape: str | None, pattern: str | None, label_column: str | None
) -> Dataset:
    column: str | int | None = label_column
    if label_column is not None and re.fullmatch(r"-?\d+", label_column):
        column = int(label_column)
    return load(path, image_shape=_shape(image_shape), pattern=pattern, label_column=column)


def _shape(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"\s*(\d+)\s*[xX×,]\s*(\d+)\s*", text)
    if match is None:
        raise InputError(f"Cannot read the image shape {text!r}. Write height x width, as 96x84.")
    return int(match[1]), int(match[2])


def require_destinations(output: Path | None, plot: Path | None, *inputs: Any) -> None:
    if output is not None:
        require_table_path(output, *inputs)
    if plot is not None:
        from ..plots.charts import SUFFIXES  # matplotlib is slow to import

        require_writable(plot, SUFFIXES, *inputs)


@contextlib.contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Within this, joblib sends its work to the Dask scheduler at the address, if there is one."""
    if address is None:
        yield
        return
    try:
        import distributed
    except ImportError as error:
        raise InputError("--scheduler needs Dask: pip install 'sparsefr[dask]'.") from error
    try:
        client = distributed.Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
    with client, joblib.parallel_config(backend="dask", client=client, n_jobs=-1):
        yield
