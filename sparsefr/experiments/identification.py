"""identify: a label for each picture in some files and folders."""

import os
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from ..certificate.solution import ACCEPTED
from ..data.dataset import Dataset
from ..data.options import ReadOptions
from ..data.queries import read_queries
from ..data.results import recorded, replacing
from ..errors import InputError, ModelError, SparseFRError
from ..estimator.classifier import Classifier
from ..estimator.rejection import require_rate
from .contenders import contenders
from .protocols import as_dataset, training_part

_BATCH = 256


def identify(
    gallery: Any,
    queries: Any,
    model: Any = None,
    *,
    features: Any = "auto",
    solver: Any = "auto",
    reject: float | None = None,
    explain: str | os.PathLike[str] | None = None,
    n_jobs: int | None = None,
    pixel_order: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
) -> tuple[pd.DataFrame, list[str]]:
    """Label each query by the gallery. Gives the table, and a message for each query that failed.

    Args:
        gallery, features, solver: As the data, features and solver of `evaluate`. Of a gallery
            with its own split, only the training part is enrolled.
        queries: Paths of pictures, of folders or zips of them, or of data files.
        model: By default the face pipeline, or `sr_rls` if the samples are not pictures.
        reject: The share of strangers that may be accepted. The others are "unknown".
        explain: A folder that gets a picture of each query's decomposition.
        pixel_order, encoding, decimal: As in `load`, for the queries.
    """
    options = ReadOptions(pixel_order=pixel_order, encoding=encoding, decimal=decimal)
    if reject is not None:
        require_rate(reject)
    folder = None if explain is None else Path(explain).expanduser()
    if folder is not None and folder.exists() and not folder.is_dir():
        raise InputError(f"Cannot save explanations in {folder}: it is not a folder.")
    gallery = training_part(as_dataset(gallery))
    if model is None:
        model = "face_pipeline" if gallery.image_shape and features == "auto" else "sr_rls"
    contender = contenders(model, gallery, features, solver, 0, len(gallery.data))[0]
    classifier = clone(contender.estimator)
    if not hasattr(classifier, "sci_threshold"):
        raise ModelError(f"{contender.label} gives no SCI. Use a model of sparsefr.")
    if isinstance(classifier, Classifier) and classifier.features is None:
        shape = gallery.image_shape or classifier.image_shape
        classifier.set_params(features=contender.features, image_shape=shape)
    classifier.set_params(n_jobs=n_jobs).fit(gallery.data, gallery.target)
    threshold = -np.inf if reject is None else classifier.sci_threshold(reject)

    rows: list[dict[str, Any]] = []
    problems: list[str] = []
    paths = [queries] if isinstance(queries, str | os.PathLike) else queries
    readable = read_queries((Path(path).expanduser() for path in paths), gallery, problems, options)
    while batch := list(islice(readable, _BATCH)):
        solution = classifier.solve(np.array([query for _, query in batch]))
        labels = solution.predictions.tolist()
        for number, (name, query) in enumerate(batch):
            blank = _is_blank(query, gallery)
            if solution.status[number] not in ACCEPTED and not blank:
                problems.append(f"No label for {name}: its solve is {solution.status[number]}.")
                continue
            sci = 0.0 if blank else float(solution.sci[number])
            accepted = not blank and sci > threshold
            label = labels[number] if accepted else "unknown"
            rows.append({"query": name, "label": label, "sci": sci, "accepted": accepted})
            rows[-1]["status"] = solution.status[number]
            if folder is not None:
                try:
                    explanation = replace(classifier.explain(query), accepted=accepted)
                    rows[-1]["explanation"] = str(_save(explanation, name, folder))
                except (SparseFRError, OSError) as error:
                    problems.append(f"No explanation for {name}: {error}")
    columns = ["query", "label", "sci", "accepted", *(["explanation"] if folder else [])]
    columns += ["status"] if any(row["status"] == "heuristic" for row in rows) else []
    facts = {"gallery": gallery.source, "model": contender.label}
    table = pd.DataFrame(rows, columns=columns)
    return recorded(
        table, **facts, features=contender.features_label, threshold=threshold
    ), problems


def _is_blank(query: np.ndarray, gallery: Dataset) -> bool:
    """A picture of one shade shows nobody, and neither does a sample of zeros."""
    if gallery.image_shape is None:
        return not query.any()
    return bool(np.ptp(query) <= 1e-6 * np.abs(query).max())


def _save(explanation: Any, name: str, folder: Path) -> Path:
    """Save under a name that is still free, as the folder may hold the user's own pictures."""
    folder.mkdir(parents=True, exist_ok=True)
    stem, number = Path(name).stem.replace(":", "")[:100], 1
    path = folder / f"{stem}-explained.png"
    while path.exists():
        number += 1
        path = folder / f"{stem}-explained-{number}.png"
    with replacing(path) as draft:
        explanation.save(draft)
    return path
