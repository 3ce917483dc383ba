"""Explanation: the answer for one query, as a figure."""

import io
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure, SubFigure

from ..certificate.solution import ACCEPTED, Solution
from ..data.pixels import Shape
from ..errors import InputError, ModelError
from ..features.thumbnails import Thumbnails
from ..kernels.rows import lengths, unit_rows
from ..modeling import rules
from ..modeling.context import Training
from ..stages.single import Call, Single
from . import panels as plots

_WORDS = {
    "gallery": "identity",
    "centroids": "identity",
    "variations": "variation",
    "identity": "occlusion",
}
_PICTURES_IN_A_ROW = 8


@dataclass(frozen=True, eq=False)
class Panel:
    """What is drawn for one solve. The `parts` add up to `query`, and the last is the remainder."""

    name: str
    query: np.ndarray
    parts: dict[str, np.ndarray]
    gallery: list[tuple[str, np.ndarray]]  # the atoms with the largest coefficients
    code: np.ndarray  # of the atoms that have labels
    labels: np.ndarray
    scores: np.ndarray
    by_residual: bool


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """Why a query got its label. It shows itself in a notebook, and `save` writes it to a file.

    `steps` holds what is drawn: one step, or a stage's named steps, such as screen and refit.
    """

    solution: Solution
    steps: list[Panel]
    classes: np.ndarray
    image_shape: Shape | None
    truth: Any = None
    accepted: bool = True  # False if the query was turned away as a stranger
    unaligned: np.ndarray | None = None  # the query as it was given, if alignment moved it

    @property
    def prediction(self) -> Any:
        return self.solution.predictions[0]

    @cached_property
    def figure(self) -> Figure:
        """The matplotlib figure. pyplot does not know of it, so it needs no closing."""
        figure = Figure(figsize=(10, 0.3 + 4 * len(self.steps)), layout="constrained")
        figure.suptitle(plots.plain(self._summary(), 110))
        bands = figure.subfigures(len(self.steps), squeeze=False).ravel()
        for band, step in zip(bands, self.steps, strict=True):
            self._draw(band, step)
        return figure

    def save(self, path: str | os.PathLike, **options: Any) -> None:
        """Write the figure, in the format of the file's extension. `options` go to `savefig`."""
        path = Path(path).expanduser()
        try:
            path.write_bytes(self._rendered(**{"format": path.suffix[1:] or "png", **options}))
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot save the explanation as {path}: {error}") from error

    def _draw(self, band: SubFigure, step: Panel) -> None:
        top, bottom = band.subfigures(2, squeeze=False, height_ratios=[1, 1.2]).ravel()
        if step.name:
            band.suptitle(step.name, x=0.01, ha="left", size="medium", weight="bold")
        before = [] if self.unaligned is None else [1, 0.15]
        widths = before + [1] * (1 + len(step.parts)) + [0.15] + [1] * len(step.gallery)
        grid = top.add_gridspec(1, len(widths), width_ratios=widths)
        axes = [top.add_subplot(grid[place]) for place, width in enumerate(widths) if width == 1]
        if before:
            plots.pictures(
                self.unaligned, self.image_shape, ["query\nas given"], axes=[axes.pop(0)]
            )
        plots.parts(step.query, step.parts, self.image_shape, step.gallery, axes=axes)
        if before:
            axes[0].set_title("query\naligned", size=axes[1].title.get_size())
        left, right = bottom.subplots(1, 2)
        winner = self.classes[step.scores.argmax()]
        plots.coefficients(step.code, step.labels, mark=winner, ax=left)
        if step.scores.max() > 0:
            plots.scores(step.scores, self.classes, truth=self.truth, ax=right)
        else:
            plots.residuals(-step.scores, self.classes, truth=self.truth, ax=right)
            right.set_ylabel("residual" if step.by_residual else "−score")

    def _summary(self) -> str:
        status, gap = self.solution.status[0], self.solution.gap[0]
        if status not in ACCEPTED:
            return f"No reliable answer: the solver's status is '{status}'"
        proof = status if status == "heuristic" else f"duality gap {gap:.0e}"
        verdict = "Predicted" if self.accepted else "Unknown. The nearest is"
        scores = f"confidence {self.solution.confidence[0]:.2f} and SCI {self.solution.sci[0]:.2f}"
        return f"{verdict} {self.prediction}, with {scores} ({proof})"

    def _rendered(self, **options: Any) -> bytes:
        buffer = io.BytesIO()
        self.figure.savefig(buffer, **options)
        return buffer.getvalue()

    def _repr_png_(self) -> bytes:
        return self._rendered(format="png")

    def __repr__(self) -> str:
        return f"<Explanation. {self._summary()}>"


def explain(
    solution: Solution,
    calls: list[Call],
    training: Training,
    thumbnails: Thumbnails | None,
    query: np.ndarray,
    truth: Any,
    unaligned: np.ndarray | None,
) -> Explanation:
    """The explanation of the `solution` for a query that is one row, before any features."""
    # Of the solves in the query's own space, the last of each named step gets a panel.
    earlier = {s.step: s for s in solution.stages if s.step and s.dual.shape == solution.dual.shape}
    alike = [s for s in earlier.values() if np.shape(s.scores) == solution.scores.shape]
    shown = [s for s in alike if s.step != solution.step] + [solution]
    singles = {id(call.solution.coef): call.single for call in calls}
    # Features that are a picture themselves, as those of Downsample, are shown as they are.
    view, steps = _View(training, None if training.image_shape else thumbnails, query), []
    for number, solved in enumerate(shown, 1):
        maker = solved
        while id(maker.coef) not in singles:  # a stage put its codes together from its solves
            maker = maker.stages[-1]
        name = f"{number}. {solved.step}" if len(shown) > 1 else ""
        steps.append(_step(view, name, singles[id(maker.coef)], solved))
    shape = view.thumbnails.shape if view.thumbnails else training.image_shape
    if unaligned is not None:
        unaligned = (view.thumbnails.shrink if view.thumbnails else training.transform)(unaligned)
    return Explanation(solution, steps, training.classes, shape, truth, unaligned=unaligned)


@dataclass
class _View:
    """Turns vectors in feature space into what is drawn."""

    training: Training
    thumbnails: Thumbnails | None
    given: np.ndarray

    def query(self, features: np.ndarray) -> np.ndarray:
        if self.thumbnails is None:
            return features
        return unit_rows(self.thumbnails.shrink(self.given))[0] * lengths(features)

    def part(self, features: np.ndarray) -> np.ndarray:
        return features if self.thumbnails is None else self.thumbnails.decode(features)

    def atom(self, atoms: Any, index: int) -> np.ndarray:
        if self.thumbnails is not None and atoms is self.training.samples:
            return self.thumbnails.rows[index]
        is_array = isinstance(atoms, np.ndarray)
        atom = atoms[index] if is_array else atoms.T @ np.eye(1, atoms.shape[0], index)[0]
        return self.part(self.training.scale(np.atleast_2d(atom))[0])


def _step(view: _View, name: str, single: Single, solved: Solution) -> Panel:
    model, blocks = single.model, single.problem.blocks
    if single.atoms is None:
        raise ModelError("explain needs atoms with labels, such as those of Gallery.")
    if single.training.is_subset:  # the codes of PerClass are those of all classes together
        blocks = model.bind(view.training).blocks
    classes = view.training.classes
    query = view.query(sum(part[0] for part in solved.parts.values()) + solved.residual[0])
    parts, codes, labels, largest = {}, [], [], []
    pairs = zip(model.dictionaries, blocks, strict=True)
    for dictionary, block in sorted(pairs, key=lambda pair: pair[1].labels is None):
        title = f"{_WORDS.get(block.name, block.name)}\n{''.join(dictionary.symbols)}"
        parts[title] = view.part(solved.parts[block.name][0])
        if block.labels is not None:
            # Under Vote, the codes of the tiles stand side by side.
            tiles = (solved.coef[block.name] * solved.support[block.name]).reshape(-1, block.size)
            codes.append(tiles.ravel())
            labels.append(np.tile(block.labels, len(tiles)))
            atoms: Any = dictionary.atoms(view.training)[0]
            mean = tiles.mean(axis=0)
            for index in np.argsort(-np.abs(mean))[:_PICTURES_IN_A_ROW]:
                largest.append((mean[index], classes[block.labels[index]], atoms, index))
    parts["remainder\nr"] = query - sum(parts.values())
    largest = sorted((entry for entry in largest if entry[0]), key=lambda entry: -abs(entry[0]))
    gallery = [
        (f"{label}\n× {weight:.2g}", view.atom(atoms, index))
        for weight, label, atoms, index in largest[: max(_PICTURES_IN_A_ROW - 1 - len(parts), 2)]
    ]
    code, numbers = np.concatenate(codes), np.concatenate(labels)
    by_residual = model.rule is rules.residual and bool(code.any())
    return Panel(name, query, parts, gallery, code, classes[numbers], solved.scores[0], by_residual)
