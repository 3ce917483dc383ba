import csv
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import sparsefr as sf
from sparsefr.experiments import tables

AWKWARD = ["=1+1", "[red]", "_a_b_", "a|b", "$x^$", "50% & #1", "José", "\\", "<b>", "@A1", "-A1"]


def table_of(labels):
    table = pd.DataFrame({"model": labels, "accuracy": 97.123456, "gap": np.nan, "failed": -1})
    return tables.recorded(table, seed=7)


@pytest.mark.parametrize("suffix", tables.FORMATS)
def test_every_format_records_the_seed_and_the_versions(tmp_path, suffix):
    sf.experiments.save_table(table_of(AWKWARD), tmp_path / f"out{suffix}")
    [file] = tmp_path.iterdir()
    text = file.read_text(encoding="utf-8")
    assert "seed" in text and "97.12" in text and f"numpy {np.__version__}" in text


def test_json_is_strict():
    text = tables.as_json(table_of(AWKWARD).assign(std=np.inf))
    rows = json.loads(text, parse_constant=pytest.fail)
    assert [row["model"] for row in rows] == AWKWARD
    assert (rows[0]["gap"], rows[0]["std"], rows[0]["seed"]) == (None, None, 7)


def test_csv_has_no_formulas():
    rows = list(csv.DictReader(io.StringIO(tables.as_csv(table_of([*AWKWARD, "-1", "a\r=b"])))))
    marked = ["'=1+1", *AWKWARD[1:-2], "'@A1", "'-A1", "-1", "a\r=b"]
    assert [row["model"] for row in rows] == marked and rows[0]["failed"] == "-1"


@given(st.text("a\\`*_[]<>|$~&()!#-;", min_size=1) | st.sampled_from(AWKWARD))
def test_markdown_renders_text_as_it_was(label):
    parser = MarkdownIt().enable(["table", "strikethrough"])
    cells = [t for t in parser.parse(tables.as_markdown(table_of([label]))) if t.type == "inline"]
    assert [(part.type, part.content) for part in cells[3].children] == [("text", label)]


def test_latex_is_escaped():
    text = tables.as_latex(table_of(["[a]_b $5% & \\x|"]))
    assert r"{[}a{]}\_b \$5\% \& \textbackslash{}x\textbar{} & 97.12 & -1 \\" in text


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "out.csv"
    path.write_text("old")

    def fill_the_disk(self, contents):
        self.write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    with pytest.raises(sf.InputError, match="out.csv: No space"):
        sf.experiments.save_table(table_of(["a"]), path)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


def curves(figure):
    names = [text.get_text() for text in figure.legends[0].get_texts()]
    lines = [line.get_xydata().tolist() for line in figure.axes[0].lines]
    return dict(zip(names, lines, strict=True))


def test_sweep_plots_draw_the_table(tmp_path):
    summary = pd.DataFrame({"model": "_$x^$", "accuracy": [90.0, 80], "std": 0.0})
    by_size = summary.assign(features=["e:50", "e:10"], dimension=[50, 10], corrupt="none")
    figure = sf.experiments.plot_sweep(by_size, tmp_path / "a.png")
    assert curves(figure) == {"_$x^$, e": [[10, 80], [50, 90]]}
    by_share = summary.assign(features="pixels", dimension=9, corrupt=["none", "block:0.3"])
    figure = sf.experiments.plot_sweep(by_share, tmp_path / "b.svg")
    assert curves(figure) == {"_$x^$, block": [[0, 90], [30, 80]]}
    figure = sf.experiments.plot_sweep(by_share[:1], tmp_path / "c.pdf")
    assert figure.axes[0].lines[0].get_xdata() == [90]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.png", "b.svg", "c.pdf"]


def test_solver_plots_draw_the_table(tmp_path):
    table = pd.DataFrame(
        [(10, 1e-2, 1, 1e-3), (10, 1e-6, 2, 1e-7), (20, 1e-2, 3, 1e-4), (20, 1e-6, 4, 0)],
        columns=["gallery_size", "tol", "seconds_per_query", "gap"],
    ).assign(solver="A", status="optimal", infeasibility=0.0, excess=0.0)
    assert curves(sf.experiments.plot_gap(table)) == {"A": [[3, 1e-4], [4, 1e-16]]}
    assert curves(sf.experiments.plot_scaling(table)) == {"A": [[10, 2], [20, 4]]}
    for plot in (sf.experiments.plot_gap, sf.experiments.plot_scaling):
        figure = plot(table.assign(seconds_per_query=np.nan), tmp_path / "empty.png")
        assert figure.axes[0].texts[0].get_text() == "no solver gave an answer"
