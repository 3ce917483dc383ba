"""Plots of the tables of `evaluate` and `compare_solvers`. Each gives a matplotlib Figure."""

import os
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from ..data.corruption import parse_corruption
from ..experiments.evaluation import summarize
from ..experiments.tables import printable, replacing, require_writable
from .panels import COLORS

SUFFIXES = (".png", ".pdf", ".svg", ".jpg")
_DASHES = ("-", "--", ":", "-.")
_MARKERS = "os^DvP"

Destination = str | os.PathLike[str] | None


def plot_sweep(table: pd.DataFrame, path: Destination = None) -> Figure:
    """Accuracy against the corruption or the dimension, whichever varies; else for each model."""
    summary = summarize(table) if "split" in table else table
    figure, axes = _figure()
    kinds = summary["features"].str.replace(r":[\dx]+$", "", regex=True)
    if summary["corrupt"].nunique() > 1:
        _against_corruption(axes, summary)
    elif summary.groupby("model")["dimension"].nunique().max() > 1:
        curves = summary.assign(hue=summary["model"], dash=kinds, x=summary["dimension"])
        _accuracy_curves(axes, curves)
        axes.set(xscale="log", xlabel="number of features")
        _plain_ticks(axes.xaxis, summary["dimension"])
    else:
        names = _names(summary[["model", "features"]])
        places = np.arange(len(summary))
        axes.errorbar(summary["accuracy"], places, xerr=summary["std"], fmt="o", capsize=3)
        axes.set_yticks(places, map(printable, names), parse_math=False)
        axes.set(xlabel="accuracy (%)", ylim=(len(summary) - 0.5, -0.5))
    return _finished(figure, table, path)


def plot_gap(table: pd.DataFrame, path: Destination = None) -> Figure:
    """The gap that each solver reached against its time, with a point for each tolerance."""
    figure, axes = _figure()
    certified = table["gap"].notna().any()
    # An infeasible answer can have any gap, so the worse of the two counts.
    error = np.maximum(table["gap" if certified else "excess"], table["infeasibility"])
    rows = _by_solver(table).assign(x=table["seconds_per_query"], y=error.clip(lower=1e-16))
    largest = rows["gallery_size"] == rows["gallery_size"].max()
    _curves(axes, rows[largest].sort_values("tol", ascending=False))
    measure = "relative gap" if certified else "objective above the best"
    axes.set(xscale="log", yscale="log", xlabel="seconds a query")
    axes.set(ylabel=f"{measure} or infeasibility, at worst")
    return _finished(figure, table, path)


def plot_scaling(table: pd.DataFrame, path: Destination = None) -> Figure:
    """Each solver's time against the size of the gallery, at its tightest tolerance."""
    figure, axes = _figure()
    rows = _by_solver(table).assign(x=table["gallery_size"], y=table["seconds_per_query"])
    tightest = rows.sort_values("tol").drop_duplicates(["solver", "x"]).sort_index()
    _curves(axes, tightest.sort_values("x", kind="stable"))
    axes.set(xscale="log", yscale="log", xlabel="samples in the gallery", ylabel="seconds a query")
    _plain_ticks(axes.xaxis, table["gallery_size"])
    return _finished(figure, table, path)


def _against_corruption(axes: Any, summary: pd.DataFrame) -> None:
    corrupted, clean = (summary[(summary["corrupt"] == "none") == flag] for flag in (False, True))
    kinds, fractions = zip(*map(parse_corruption, corrupted["corrupt"]), strict=True)
    starts = [clean.assign(kind=kind, x=0.0) for kind in dict.fromkeys(kinds)]
    rows = pd.concat([corrupted.assign(kind=kinds, x=100 * np.array(fractions)), *starts])
    rows = rows.reset_index(drop=True)
    _accuracy_curves(axes, rows.assign(hue=_names(rows[["model", "features"]]), dash=rows["kind"]))
    axes.set(xlabel="share of the picture corrupted (%)")


def _names(columns: pd.DataFrame) -> list[str]:
    """The first column, with the second where that tells rows apart."""
    first, second = (columns[name] for name in columns)
    if second.groupby(first).nunique().max() == 1:
        return list(first)
    return [f"{one}, {other}" for one, other in zip(first, second, strict=True)]


def _accuracy_curves(axes: Any, rows: pd.DataFrame) -> None:
    rows = rows.assign(y=rows["accuracy"], name=rows["hue"] + ", " + rows["dash"])
    if rows["hue"].nunique() == 1:  # color tells curves apart better than dashes
        rows = rows.assign(hue=rows["dash"], dash="")
    _curves(axes, rows.sort_values("x", kind="stable"))
    axes.set(ylabel="accuracy (%)")


def _by_solver(table: pd.DataFrame) -> pd.DataFrame:
    """One color for a solver's reduced and full rows, of which the full ones are dashed."""
    hue = table["solver"].str.replace(r" \((reduced|full)\)$", "", regex=True)
    dash = table["solver"].str.endswith("(full)")
    return table.assign(name=table["solver"], hue=hue, dash=dash, missed=table.status != "optimal")


def _curves(axes: Any, rows: pd.DataFrame) -> None:
    """A line through `x` and `y` for each `name`, in the style of its `hue` and `dash`."""
    rows = rows.dropna(subset=["x", "y"])
    given = rows.sort_index()
    hues, kinds = list(given["hue"].unique()), sorted(given["dash"].unique())
    lines = {}
    for name in given["name"].unique():
        own = rows[rows["name"] == name]
        lap, place = divmod(hues.index(own["hue"].iloc[0]), len(COLORS))
        kind = kinds.index(own["dash"].iloc[0])
        hue, dashes = COLORS[place], _DASHES[kind % len(_DASHES)]
        marker = _MARKERS[(kind + lap * len(kinds)) % len(_MARKERS)]  # differs where colors repeat
        [lines[name]] = axes.plot(own["x"], own["y"], ls=dashes, marker=marker, ms=4, color=hue)
        if "std" in own and own["std"].any():
            axes.errorbar(own["x"], own["y"], own["std"], fmt="none", color=hue, capsize=2)
    if "missed" in rows and rows["missed"].any():
        missed = rows[rows["missed"]]
        [lines["not optimal"]] = axes.plot(missed["x"], missed["y"], "kx", ms=9)
    if not lines:
        axes.set(xlim=(1, 10), ylim=(1, 10))
        axes.text(0.5, 0.5, "no solver gave an answer", ha="center", transform=axes.transAxes)
        return
    corner: dict[str, Any] = {"loc": "outside right upper", "frameon": False}
    legend = axes.figure.legend(lines.values(), ["·"] * len(lines), **corner)
    for text, name in zip(legend.get_texts(), lines, strict=True):
        text.set(text=printable(name), parse_math=False)  # legend() would interpret _ and $


def _plain_ticks(axis: Any, values: pd.Series) -> None:
    """Ticks at the values themselves, except where they would crowd."""
    ticks: list[float] = []
    for value in sorted(values.unique()):
        if not ticks or np.log(value / ticks[-1]) > 0.07 * np.log(values.max() / values.min()):
            ticks.append(value)
    axis.set_ticks(ticks)
    axis.set_major_formatter(StrMethodFormatter("{x:.0f}"))
    axis.set_minor_formatter(NullFormatter())


def _figure() -> tuple[Figure, Any]:
    figure = Figure(figsize=(8, 4.5), dpi=110, layout="constrained")
    axes = figure.subplots()
    axes.grid(alpha=0.3)
    return figure, axes


def _finished(figure: Figure, table: pd.DataFrame, path: Destination) -> Figure:
    source = os.path.basename(str(table.attrs.get("data", "")))
    title = " on ".join(filter(None, [table.attrs.get("model"), source]))
    figure.axes[0].set_title(printable(title), parse_math=False)
    if path is not None:
        with replacing(require_writable(path, SUFFIXES)) as draft:
            figure.savefig(draft)
    return figure
