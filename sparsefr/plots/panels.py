"""The single plots, which explanations and charts put together."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.ticker import PercentFormatter

from ..data.pixels import Shape, as_shape
from ..errors import InputError

# Okabe and Ito's colors, which the color-blind can tell apart. Their yellow is too pale for lines.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_GRAY = "#999999"
_MARKERS, _DASHES = "osD^vPX*", ("-", "--", "-.", ":")
_MOST_TICKS = 40


def coefficients(
    code: Any, labels: Any = None, *, mark: Any = None, ax: Axes | None = None
) -> Axes:
    """One query's code, grouped and colored by its atoms' `labels`. The class `mark` is shaded."""
    code, ax = _vector(code, "the code"), ax or _new_axes()
    colors = _class_colors(np.zeros(len(code), dtype=int))
    ax.set(xlabel="atom", ylabel="coefficient", xlim=(-1, len(code)))
    if labels is not None:
        classes, numbers, counts = np.unique(
            _one_each(labels, code, "coefficients"), return_inverse=True, return_counts=True
        )
        code, ends = code[np.argsort(numbers, kind="stable")], np.cumsum(counts) - 0.5
        colors, marked = _class_colors(np.sort(numbers)), _places(classes, mark)
        for number in marked:
            ax.axvspan(ends[number] - counts[number], ends[number], color="0.9", zorder=0)
        _class_ticks(ax, ends - counts / 2, classes, marked, "atoms, by class")
    used = np.flatnonzero(code)
    ax.axhline(0, color=_GRAY, linewidth=0.6)
    ax.vlines(used, 0, code[used], colors=colors[used], linewidth=1.2)
    ax.scatter(used, code[used], s=10 if len(used) < 150 else 3, color=colors[used], zorder=3)
    return ax


def residuals(values: Any, classes: Any, *, truth: Any = None, ax: Axes | None = None) -> Axes:
    """A bar for each class, with the lowest marked. Under the default rule, pass `-scores`."""
    values = _vector(values, "the residuals")
    return _bars(values, classes, int(values.argmin()), truth, "residual", ax)


def scores(values: Any, classes: Any, *, truth: Any = None, ax: Axes | None = None) -> Axes:
    """A bar for each class, with the highest marked."""
    values = _vector(values, "the scores")
    return _bars(values, classes, int(values.argmax()), truth, "score", ax)


def pictures(rows: Any, image_shape: Shape | None, titles: Any = None, *, axes: Any = None) -> Any:
    """Each row as a picture on its own gray scale, or as a curve if `image_shape` is None."""
    rows = np.atleast_2d(rows)
    titles = [""] * len(rows) if titles is None else _one_each(titles, rows, "pictures")
    axes = _row_of_axes(axes, len(rows))
    for ax, row, title in zip(axes, rows, titles, strict=True):
        _picture(ax, row, image_shape, title, "gray", min(row.min(), 0), row.max())
    return axes


def parts(
    query: Any,
    parts: Mapping[str, Any],
    image_shape: Shape | None,
    gallery: Iterable[tuple[str, Any]] = (),
    *,
    axes: Any = None,
) -> Any:
    """query = part + part + …, and then the `gallery` pictures, given as pairs (title, row).

    The first part has the query's gray scale. The others are signed, and share a scale on which
    red is brighter and blue is darker.
    """
    query, gallery = _vector(query, "the query"), list(gallery)
    rows = [_vector(part, f"the part {name!r}") for name, part in parts.items()]
    axes = _row_of_axes(axes, 1 + len(rows) + len(gallery))
    gray = "gray", min(query.min(), 0), query.max()
    reach = max([0.25 * np.abs(query).max(), *(np.abs(row).max() for row in rows[1:])])
    _picture(axes[0], query, image_shape, "query", *gray)
    for index, (name, row) in enumerate(zip(parts, rows, strict=True)):
        ax = axes[1 + index]
        _picture(ax, row, image_shape, name, *(("RdBu_r", -reach, reach) if index else gray))
        ax.set_ylabel("+" if index else "=", rotation=0, va="center", ha="right", size="large")
        if image_shape is None:
            ax.sharey(axes[0])
    if gallery:
        titles, shown = zip(*gallery, strict=True)
        pictures(shown, image_shape, titles, axes=axes[1 + len(rows) :])
    return axes


def path(path: Any, *, ax: Axes | None = None) -> Axes:
    """Each coefficient against λ, from what `Classifier.path` gives. The model's own λ is dashed.

    The three classes with the largest coefficients have colors. All other atoms are gray.
    """
    ax, lambdas = ax or _new_axes(), path.lambdas[path.lambdas > 0]
    if len(lambdas):
        # Lines between breakpoints are straight in λ, so on a logarithmic axis they are curves.
        least = min(lambdas[-1], max(path.lambdas[-1], 0.5 * (path.lam or lambdas[-1])))
        lambdas = np.union1d(lambdas, np.geomspace(least, lambdas[0], 200))
    codes = np.hstack(list(path.coef.values()))
    owners = np.concatenate(
        [
            np.asarray(path.labels.get(name, [None] * code.shape[1]), dtype=object)
            for name, code in path.coef.items()
        ]
    )
    peaks = np.abs(codes).max(axis=0)
    used = np.argsort(-peaks)[: np.count_nonzero(peaks)]
    leaders = [owner for owner in dict.fromkeys(owners[used]) if owner is not None][:3]
    groups: dict[int, list[np.ndarray]] = {}
    for atom in used:
        curve = np.interp(lambdas, path.lambdas[::-1], codes[::-1, atom])
        group = leaders.index(owners[atom]) if owners[atom] in leaders else len(leaders)
        groups.setdefault(group, []).append(np.column_stack([lambdas, curve]))
    entries: list[tuple[Any, Any]] = []
    for group, curves in sorted(groups.items()):
        leading = group < len(leaders)
        color = COLORS[group] if leading else _GRAY
        lines = LineCollection(curves, color=color, linewidth=1.4 if leading else 0.7)
        lines.set_zorder(5 - group)
        entries.append((ax.add_collection(lines), leaders[group] if leading else "other atoms"))
    if path.lam:
        entries.append((ax.axvline(path.lam, color="k", ls="--", lw=0.8), f"λ = {path.lam:g}"))
    ax.set(xscale="log", xlabel="λ, falling", ylabel="coefficient")
    ax.autoscale_view()
    ax.xaxis.set_inverted(True)
    _legend(ax, entries, "upper left", bbox_to_anchor=(1, 1))
    return ax


def robustness(fractions: Any, accuracies: Any, *, ax: Axes | None = None) -> Axes:
    """Accuracy against corruption. `accuracies` maps each model's name to percentages."""
    fractions, ax, entries = _vector(fractions, "the fractions"), ax or _new_axes(), []
    for index, (name, values) in enumerate(accuracies.items()):
        values = _vector(values, f"the accuracies of {name!r}")
        _one_each(fractions, values, f"accuracies of {name!r}", "fractions")
        marker = _MARKERS[index % len(_MARKERS)]
        entries.append((*ax.plot(fractions, values, marker=marker, ms=4, **_style(index)), name))
    ax.set(xlabel="share of the picture corrupted", ylabel="accuracy (%)", ylim=(-3, 103))
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    _legend(ax, entries, "best")
    return ax


def roc(confidences: Mapping[str, tuple[Any, Any]], *, ax: Axes | None = None) -> Axes:
    """ROC curves, from each test's (values for known people, values for strangers).

    A query is accepted if its value is high. The legend gives the area under each curve.
    """
    from sklearn.metrics import auc, roc_curve  # slow to import

    ax, entries = ax or _new_axes(), []
    for index, (name, pair) in enumerate(confidences.items()):
        known, strangers = (_vector(values, f"the values of {name!r}") for values in pair)
        is_known = np.arange(len(known) + len(strangers)) < len(known)
        false, true, _ = roc_curve(is_known, np.concatenate([known, strangers]))
        (line,) = ax.plot(false, true, **_style(index))
        entries.append((line, f"{name} (area {auc(false, true):.3f})"))
    ax.plot([0, 1], [0, 1], color=_GRAY, linewidth=0.6)
    ax.set(xlabel="share of strangers accepted", ylabel="share of known people accepted")
    _legend(ax, entries, "lower right")
    return ax


def plain(text: Any, most: int = 60) -> str:
    """Text that matplotlib shows as it is, cut in the middle to `most` characters."""
    text = str(text)
    if len(text) > most:
        text = f"{text[: (most - 1) // 2]}…{text[-(most // 2) :]}"
    return text.replace("$", r"\$")


def _bars(
    values: np.ndarray, classes: Any, best: int, truth: Any, name: str, ax: Axes | None
) -> Axes:
    classes, ax = _one_each(classes, values, f"{name}s", "classes"), ax or _new_axes()
    places, true = np.arange(len(values)), _places(classes, truth)
    colors = _class_colors(np.unique(classes, return_inverse=True)[1])
    colors[~np.isin(places, [best, *true]), 3] = 0.45
    if len(values) <= 100:
        ax.bar(places, values, color=colors)
    else:  # as many bars would be slow to draw
        ax.vlines(places, 0, values, colors=colors, linewidth=1)
    marks: dict[str, Any] = {"color": "k", "linestyle": "", "clip_on": False, "zorder": 3}
    entries = [(ax.plot(best, values[best], marker="o", ms=5, **marks)[0], "predicted")]
    if true:
        (diamond,) = ax.plot(true, values[true], marker="D", ms=9, mfc="none", **marks)
        entries.append((diamond, "true"))
    ax.set(ylabel=name, xlim=(-1, len(values)))
    ax.margins(y=0.35)
    _class_ticks(ax, places, classes, [best, *true], "class")
    _legend(ax, entries, "upper right" if values.max() > 0 else "lower right", ncols=2)
    return ax


def _class_ticks(
    ax: Axes, places: np.ndarray, classes: np.ndarray, marked: list[int], name: str
) -> None:
    """Name the marked classes, and as many others as have room."""
    texts = [str(label) for label in classes]
    stems = {text.rstrip("0123456789") for text in texts}
    if len(stems) == 1 and (stem := stems.pop()) and stem not in texts:
        texts, name = [text.removeprefix(stem) for text in texts], f"{name} ({plain(stem, 24)}…)"
    room, shown = np.ptp(places) / _MOST_TICKS, marked[:1]
    for number in [*marked[1:], *range(len(texts))]:
        if np.all(np.abs(places[shown] - places[number]) > room):
            shown.append(number)
    labels = [plain(texts[number], 14) for number in sorted(shown)]
    upright = len(labels) * (max(map(len, labels)) + 1) > 64
    ax.set_xticks(places[sorted(shown)], labels, size="x-small", rotation=90 * upright)
    ax.set_xlabel(name)


def _picture(
    ax: Axes, row: np.ndarray, shape: Shape | None, title: Any, cmap: str, low: float, high: float
) -> None:
    if shape is None:
        ax.plot(row, color=COLORS[0], linewidth=0.8, marker="." if len(row) < 20 else "")
        ax.set_box_aspect(1)
    else:
        picture = row.reshape(as_shape(shape, n_features=row.size))
        ax.imshow(picture, cmap=cmap, vmin=low, vmax=high if high > low else low + 1)
    ax.set(xticks=[], yticks=[])
    ax.set_title("\n".join(plain(line, 18) for line in str(title).split("\n")), size="small")


def _legend(ax: Axes, entries: list[tuple[Any, Any]], place: Any, **options: Any) -> None:
    # The names go in afterwards, as matplotlib drops those that start with an underscore.
    handles = [handle for handle, _ in entries]
    legend = ax.legend(handles, [" "] * len(entries), loc=place, fontsize="small", **options)
    for text, (_, name) in zip(legend.get_texts(), entries, strict=True):
        text.set_text(plain(name))


def _style(index: int) -> dict[str, Any]:
    return {"color": COLORS[index % len(COLORS)], "linestyle": _DASHES[index % len(_DASHES)]}


def _class_colors(numbers: np.ndarray) -> Any:
    return to_rgba_array(COLORS[:6])[numbers % 6]


def _places(classes: np.ndarray, label: Any) -> list[int]:
    return [place for place, other in enumerate(classes.tolist()) if other == label]


def _new_axes(count: int = 1, size: tuple[float, float] = (6.4, 3.2)) -> Any:
    import matplotlib.pyplot as plt  # only here, so that drawing on given axes needs no back end

    return plt.subplots(1, count, figsize=size, layout="constrained")[1]


def _row_of_axes(axes: Any, count: int) -> np.ndarray:
    axes = np.ravel(_new_axes(count, (1.25 * count, 1.8)) if axes is None else axes)
    if len(axes) != count:
        raise InputError(f"There are {count} pictures to draw, but {len(axes)} axes.")
    return axes


def _vector(values: Any, what: str) -> np.ndarray:
    array = np.asarray(values, dtype=float)
    if not array.size or array.size != max(array.shape, default=1):
        raise InputError(f"Expected {what} as one vector, but got shape {array.shape}.")
    return array.ravel()


def _one_each(labels: Any, values: np.ndarray, what: str, kind: str = "labels") -> np.ndarray:
    labels = np.ravel(labels)
    if len(labels) != len(values):
        raise InputError(f"There are {len(values)} {what}, but {len(labels)} {kind}.")
    return labels
