import io

import matplotlib.pyplot as plt
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure

import sparsefr as sf

AWKWARD = ["$x_1$", "_a", r"$\nonsense{$", "50% & more"]


@pytest.fixture
def ax():
    return Figure().subplots()


def drawn_text(figure):
    """Every piece of text as it is drawn. A formula would come out in single glyphs."""
    buffer = io.StringIO()
    with plt.rc_context({"svg.fonttype": "none"}):
        figure.savefig(buffer, format="svg")
    return buffer.getvalue().replace("&amp;", "&")


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(-3, 3), st.integers(0, 4)), min_size=1, max_size=12))
def test_coefficients_are_grouped_and_colored_by_class(entries):
    ax = Figure().subplots()
    assert sf.plots.coefficients(*zip(*entries, strict=True), ax=ax) is ax
    grouped = sorted(entries, key=lambda entry: entry[1])
    wanted = [(place, value, label) for place, (value, label) in enumerate(grouped) if value]
    dots = ax.collections[-1]
    assert dots.get_offsets().tolist() == [[place, value] for place, value, _ in wanted]
    colored = {(w[2], tuple(c)) for w, c in zip(wanted, dots.get_facecolors(), strict=False)}
    assert len(colored) == len({w[2] for w in wanted}) == len({c for _, c in colored})


@pytest.mark.parametrize("plot, best", [(sf.plots.residuals, 1), (sf.plots.scores, 0)])
def test_bars_mark_the_winner_and_the_truth(ax, plot, best):
    plot([[0.9, 0.2, 0.5]], ["a", "b", "c"], truth="c", ax=ax)
    assert [bar.get_height() for bar in ax.patches] == [0.9, 0.2, 0.5]
    assert [line.get_xdata()[0] for line in ax.lines] == [best, 2]


def test_thousands_of_classes_get_few_ticks_with_the_winner_among_them(ax):
    values = np.ones(5000)
    values[1234] = 0
    sf.plots.residuals(values, [f"person{number:04d}" for number in range(5000)], ax=ax)
    ticks = [tick.get_text() for tick in ax.get_xticklabels()]
    assert "1234" in ticks and len(ticks) <= 41
    assert "person" in ax.get_xlabel()


@pytest.mark.parametrize(
    "draw",
    [
        lambda ax: sf.plots.coefficients([1, 2, 3, 4], AWKWARD, ax=ax),
        lambda ax: sf.plots.residuals([1, 2, 3, 4], AWKWARD, ax=ax),
        lambda ax: sf.plots.robustness([0, 0.5], dict.fromkeys(AWKWARD, [90, 50]), ax=ax),
        lambda ax: sf.plots.roc(dict.fromkeys(AWKWARD, ([1, 2], [0, 1])), ax=ax),
        lambda ax: sf.plots.pictures(np.eye(4), (2, 2), AWKWARD, axes=ax.figure.subplots(1, 4)),
    ],
)
def test_labels_stay_text(ax, draw):
    draw(ax)
    text = drawn_text(ax.figure)
    assert all(f">{label}" in text for label in AWKWARD)


def test_the_path_of_orthonormal_atoms_is_soft_thresholding(ax):
    y = np.array([0.8, -0.6, 0.0])
    clf = sf.Classifier("lasso").fit(np.eye(3), AWKWARD[:3])
    sf.plots.path(clf.path(y), ax=ax)
    for lines, value in zip(ax.collections, y[:2], strict=True):
        lam, curve = lines.get_segments()[0].T
        assert lam.min() < 0.005 and lam.max() == pytest.approx(0.8)
        assert curve == pytest.approx(np.sign(value) * np.maximum(abs(value) - lam, 0))
    assert all(f">{label}<" in drawn_text(ax.figure) for label in AWKWARD[:2])


def test_the_roc_area_is_the_share_of_pairs_in_order(ax):
    known, strangers = np.random.default_rng(0).normal([[1], [0]], size=(2, 50))
    sf.plots.roc({"SCI": (known, strangers)}, ax=ax)
    area = np.mean(known[:, None] > strangers)
    assert ax.get_legend().get_texts()[0].get_text() == f"SCI (area {area:.3f})"


def test_without_axes_a_new_figure_is_made():
    axes = sf.plots.parts([1, 2, 3, 4], {"a": [1, 2, 3, 3], "b": [0, 0, 0, 1]}, (2, 2))
    assert axes[2].images[0].get_array().tolist() == [[0, 0], [0, 1]]
    assert plt.fignum_exists(axes[0].figure.number)
    plt.close(axes[0].figure)


@pytest.mark.parametrize(
    "draw, message",
    [
        (lambda ax: sf.plots.coefficients(np.ones((2, 3)), ax=ax), "one vector"),
        (lambda ax: sf.plots.coefficients([1, 2], ["a"], ax=ax), "2 coefficients, but 1 labels"),
        (lambda ax: sf.plots.pictures(np.eye(4), (2, 2), axes=ax), "4 pictures to draw"),
        (lambda ax: sf.plots.pictures(np.ones(5), (2, 2), axes=ax), "5 features"),
        (lambda ax: sf.plots.robustness([0, 1], {"m": [1]}, ax=ax), "2 fractions"),
    ],
)
def test_mismatches_are_named(ax, draw, message):
    with pytest.raises(sf.InputError, match=message):
        draw(ax)
