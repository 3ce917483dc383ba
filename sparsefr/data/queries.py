"""Reading queries, which need no labels, as rows that match a gallery."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..errors import InputError
from .arrays import load_query_arrays
from .dataset import Dataset
from .folders import files_in
from .loading import ARRAY_FILES, TABLE_FILES
from .matching import PROBES, matched
from .options import ReadOptions
from .pictures import PictureFile, as_row
from .pixel_order import needs_transposing
from .pixels import Shape, resize
from .tables import load_query_table

Queries = Iterator[tuple[str, np.ndarray]]


def read_queries(
    paths: Iterable[Path], gallery: Dataset, problems: list[str], options: ReadOptions | None = None
) -> Queries:
    """The name and the row of each query that can be read. The others go to `problems`."""
    options = replace(options or ReadOptions(), image_shape=gallery.image_shape)
    value_range = gallery.value_range
    for path in paths:
        try:
            if path.is_file() and path.suffix.lower() in ARRAY_FILES + TABLE_FILES:
                yield from _samples(path, gallery, options)
                continue
            with _pictures(path, gallery, options.encoding) as files:
                transposed = _gallery_lies_sideways(files, gallery, path)
                for file in files:
                    try:
                        gray = file.gray().T if transposed else file.gray()
                        yield file.place, as_row(gray, gallery.image_shape, value_range)
                    except InputError as error:
                        problems.append(str(error))
        except InputError as error:
            problems.append(str(error))
        except OSError as error:
            problems.append(f"Cannot read {error.filename or path}: {error.strerror}.")


@contextlib.contextmanager
def _pictures(path: Path, gallery: Dataset, encoding: str | None) -> Iterator[list[PictureFile]]:
    if not path.exists():
        raise InputError(f"There is no file or folder {path}.")
    if gallery.image_shape is None:
        raise InputError(
            f"Cannot use {path}: the samples of {gallery.source} are not known to be pictures. "
            "Give their image shape, or a data file as the query."
        )
    if not (path.is_dir() or path.suffix.lower() == ".zip"):
        yield [PictureFile.on_disk(path)]
        return
    with files_in(path, encoding) as files:
        if not files:
            raise InputError(f"Found no pictures in {path}.")
        yield list(files.values())


def _gallery_lies_sideways(files: list[PictureFile], gallery: Dataset, path: Path) -> bool:
    """Picture files are upright, so they show whether a gallery was read in the wrong order."""
    if not (gallery.pixel_order and gallery.image_shape):
        return False
    square: Shape = (max(gallery.image_shape),) * 2
    probes = []
    for file in files[:: max(len(files) // PROBES, 1)]:
        with contextlib.suppress(InputError):  # reported when its turn comes
            probes.append(resize(file.gray(), square))
    return needs_transposing(probes, gallery, path)


def _samples(path: Path, gallery: Dataset, options: ReadOptions) -> Queries:
    read = load_query_arrays if path.suffix.lower() in ARRAY_FILES else load_query_table
    found = read(path, options, gallery)
    names = (f"{path}: {name}" for name in found.names)
    return zip(names, matched(found, gallery, options), strict=True)
