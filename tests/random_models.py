"""Random models on degenerate data, each also written by hand.

A case is plain, or declared in other units and written by hand at scale 1, or has its data scaled
while λ stays as it is. A term's maker gets the unit u of its vector and the unit c of the
objective. It gives the declared term, and a function from a vector to its cost and constraints.
"""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

import sparsefr as sf


def l1(rng, size, u, c, shape):
    lam, w = 10.0 ** rng.integers(-4, 1), rng.choice([0, 0.1, 1, 3], size)
    weights = [None, w, lambda y, atoms: w][rng.choice(3, p=[0.6, 0.25, 0.15])]
    w = np.ones(size) if weights is None else w
    return c * lam / u * sf.L1(weights), lambda v: (lam * w @ cp.abs(v), [])


def quadratic(rng, size, u, c, shape):
    lam, w = 10.0 ** rng.integers(-3, 1), rng.choice([0, 0.1, 1, 1, 3], size)
    weights = [None, w, lambda y, atoms: w][rng.choice(3, p=[0.7, 0.2, 0.1])]
    w = np.ones(size) if weights is None else w
    return c * lam / u**2 * sf.Quadratic(weights), lambda v: (lam * w @ cp.square(v) / 2, [])


def huber(rng, size, u, c, shape):
    delta = rng.choice([0.01, 0.3])
    return c / u**2 * sf.Huber(delta * u), lambda v: (cp.sum(cp.huber(v, delta)) / 2, [])


def groups(rng, size, u, c, shape):
    lam, of = 10.0 ** rng.integers(-3, 1), rng.integers(0, 4, size)
    term = c * lam / u * sf.GroupL2(of)
    return term, lambda v: (lam * sum(cp.norm2(v[of == g]) for g in set(of)), [])


def nuclear(rng, size, u, c, shape):
    return c / u * sf.Nuclear(), lambda v: (cp.normNuc(cp.reshape(v, shape, "C")), [])


def mapped(rng, size, u, c, shape):
    matrix = rng.integers(-1, 2, (3, size))
    if rng.random() < 0.5:
        return c / u * 0.1 * sf.L1().of(matrix), lambda v: (0.1 * cp.norm1(matrix @ v), [])
    return c / u**2 * sf.Quadratic().of(matrix), lambda v: (cp.sum_squares(matrix @ v) / 2, [])


def custom(rng, size, u, c, shape):
    p = [2, 1.5, "inf"][rng.integers(3)]
    return c / u * 0.3 * sf.Custom(lambda v: cp.norm(v, p)), lambda v: (0.3 * cp.norm(v, p), [])


def nonnegative(rng, size, u, c, shape):
    return sf.NonNegative(), lambda v: (0, [v >= 0])


def ball(rng, size, u, c, shape):
    radius = rng.choice([0.02, 0.3, 3])
    return sf.Ball(radius * u), lambda v: (0, [cp.norm2(v) <= radius])


def exact(rng, size, u, c, shape):
    return sf.Exact(), lambda v: (0, [v == 0])


def sums_to_one(rng, size, u, c, shape):
    term = [sf.SumTo(u), sf.Constraint(lambda v: np.ones(size) @ v == u)][rng.integers(2)]
    return term, lambda v: (0, [cp.sum(v) == 1])


def bounds(rng, size, u, c, shape):
    lower, upper = rng.choice([-1, -0.1, 0]), rng.choice([0.3, np.inf])
    term = sf.Bounds(lower * u, upper * u)
    return term, lambda v: (0, [v >= lower, *([v <= upper] if upper < np.inf else [])])


def length(rng, size, u, c, shape):
    return c / u * 0.2 * sf.L2(), lambda v: (0.2 * cp.norm2(v), [])


def piecewise(rng, size, u, c, shape):
    f = [
        lambda v: cp.sum(cp.maximum(0.7 * v, -0.3 * v)),
        lambda v: cp.sum_largest(cp.abs(v), min(size, 2)),
        lambda v: cp.sum(cp.pos(cp.abs(v) - 0.05)),
        lambda v: cp.sum_squares(v - 0.1),
    ][rng.integers(4)]
    return c * 0.1 * sf.Custom(lambda v: f(v / u)), lambda v: (0.1 * f(v), [])


def convolution(rng, size, u, c, shape):
    """The Huber function, as an infimal convolution with a variable of its own."""

    def f(v):
        outliers = cp.Variable(size)
        return cp.sum_squares(v - outliers) / 2 + 0.1 * u * cp.norm1(outliers)

    return c / u**2 * sf.Custom(f), lambda v: (cp.sum(cp.huber(v, 0.1)) / 2, [])


def softplus(rng, size, u, c, shape):
    def f(v):
        return cp.sum(cp.logistic(3 * v) + cp.logistic(-3 * v)) / 10

    return c * sf.Custom(lambda v: f(v / u)), lambda v: (f(v), [])


PENALTIES = [[l1]] * 8 + [
    [quadratic],
    [quadratic],
    [l1, quadratic],
    [l1, nonnegative],
    [l1, quadratic, nonnegative],
    [nonnegative],
    [groups],
    [groups, l1],
    [huber],
    [l1, ball],
    [l1, mapped],
    [quadratic, mapped],
    [custom],
    [l1, sums_to_one],
    [nonnegative, sums_to_one],
    [quadratic, sums_to_one],
    [l1, bounds],
    [bounds],
    [length, l1],
    [piecewise],
    [convolution],
]
LOSSES = [[quadratic]] * 6 + [[exact]] * 3 + [[ball], [ball], [l1], [huber], [nuclear], [custom]]
LOSSES += [[groups], [l1, quadratic], [quadratic, nonnegative], [quadratic, ball]]
LOSSES += [[length], [piecewise], [convolution], [softplus], [l1, mapped]]


def degenerate_atoms(rng, n, m):
    atoms = rng.standard_normal((n, m)) / np.sqrt(m)
    kind = rng.integers(8)
    if kind == 0:
        atoms = rng.integers(0, 2, (n, m)).astype(float)
    elif kind == 1:
        atoms = 1 / np.sqrt(m) + 0.1 * atoms
    elif kind == 2:
        atoms = rng.standard_normal((n, 2)) @ atoms[np.arange(2) % n]
    elif kind == 3:
        atoms[n // 2 :] = rng.choice([-1, 1]) * atoms[: n - n // 2]
    elif kind == 4:
        atoms[rng.random(n) < 0.3] = 0
    elif kind == 5:
        atoms *= 10 ** rng.uniform(-2, 2, (n, 1))
    elif kind == 6 and n >= 2 * m:
        atoms[n // 2 :] = atoms[: n - n // 2] + 1e-8 * rng.standard_normal((n - n // 2, m))
    return atoms


@dataclass
class Case:
    model: Any
    query: np.ndarray
    shape: tuple[int, int]
    units: dict[str, float]  # of each code
    matrices: dict[str, np.ndarray]  # these and the rest are in the units of the hand-written model
    y: np.ndarray
    penalties: Any  # from codes to the cost and the constraints
    loss: Any  # the same from the residual
    planted: dict[str, np.ndarray]  # the codes that y was made from, but for noise


def _total(pairs):
    costs, constraints = zip(*pairs, strict=True)
    return sum(costs, cp.Constant(0)), sum(constraints, [])


def random_case(seed):
    rng = np.random.default_rng(seed)
    shape = [(1, 1), (2, 2), (3, 2), (4, 3), (5, 4)][rng.choice(5, p=[0.04, 0.2, 0.26, 0.3, 0.2])]
    m, kind = shape[0] * shape[1], rng.choice(["plain", "units", "data"], p=[0.4, 0.25, 0.35])
    scales = 10.0 ** (rng.integers(-9, 10, 3) * (rng.random(3) < 0.7))
    s, t, c = scales if kind == "units" else np.ones(3)
    y_size, atom_size = scales[:2] if kind == "data" else np.ones(2)

    def summed(table, size, u):
        made = [maker(rng, size, u, c, shape) for maker in table[rng.integers(len(table))]]
        return sum(term for term, _ in made), [hand for _, hand in made]

    components, matrices, hands, units = [], {}, {}, {}
    for name in ["first", "second"][: rng.choice([1, 2], p=[0.7, 0.3])]:
        matrices[name] = atom_size * degenerate_atoms(rng, rng.choice([1, 3, 12, 40]), m)
        penalty, hands[name] = summed(PENALTIES, len(matrices[name]), s / t)
        components.append(sf.Atoms(t * matrices[name], penalty, name=name))
        units[name] = s / t
    if rng.random() < 0.2:
        matrices["identity"], units["identity"] = np.eye(m), s
        penalty, hands["identity"] = summed([*PENALTIES, [nuclear]], m, s)
        components.append(sf.Identity(penalty))
    coupled = "second" in matrices and rng.random() < 0.1
    if coupled:
        components.append(sf.Coupling(lambda first, second: cp.sum(first) >= cp.sum(second)))
    loss, loss_hands = summed(LOSSES, m, s)

    atoms, planted = matrices["first"], {name: np.zeros(len(M)) for name, M in matrices.items()}
    np.add.at(planted["first"], rng.integers(len(atoms), size=3), float(rng.random() > 0.03))
    planted["first"] *= y_size / (np.linalg.norm(planted["first"] @ atoms) or 1)
    noise = rng.choice([0, 0, 0.01, 0.3]) * rng.standard_normal(m)
    y = planted["first"] @ atoms + y_size * noise

    def penalties(codes):
        extra = [cp.sum(codes["first"]) >= cp.sum(codes["second"])] if coupled else []
        return _total([(0, extra), *(hand(codes[name]) for name in codes for hand in hands[name])])

    def by_hand(residual):
        return _total([hand(residual) for hand in loss_hands])

    model = sf.Model(*components, loss=loss)
    return Case(model, s * y, shape, units, matrices, y, penalties, by_hand, planted)
