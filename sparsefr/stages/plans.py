"""A plan is a model made ready for one training set and one solver. It solves scaled queries."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..certificate.solution import Solution
from ..errors import ModelError
from ..kernels.rows import lengths
from ..modeling import rules
from ..modeling.bound import BoundModel
from ..modeling.context import Training
from ..modeling.model import Model
from ..solvers.base import Solver
from ..solvers.engine import Engine


@dataclass(frozen=True)
class Adjustment:
    """What the stages around a model ask of it, with a row for each query.

    `classes` marks the classes that may have nonzero codes, and `pixels` weighs the loss. When a
    plan is made, one row of ones says that queries will come with them.
    """

    classes: np.ndarray | None = None
    pixels: np.ndarray | None = None
    guess: np.ndarray | None = None  # the dual under the last weights

    def apply(self, model: BoundModel) -> BoundModel:
        if self.classes is not None:
            model = model.keeping(self.classes)
        return model if self.pixels is None else model.weighing(self.pixels, self.guess)


class Posed(NamedTuple):
    """One of the convex problems that a plan solves, for a batch of queries."""

    plan: "Single"
    model: BoundModel
    queries: np.ndarray


class Plan:
    training: Training

    def solve(self, queries: np.ndarray, adjustment: Adjustment) -> Solution:
        raise NotImplementedError

    def pose(self, queries: np.ndarray, adjustment: Adjustment) -> Iterator[Posed]:
        """The problems in the order of solving. Each may need those before it to be solved."""
        raise NotImplementedError

    def classes_used(self, solution: Solution) -> np.ndarray:
        """For each query and class, whether the class has a nonzero coefficient."""
        raise NotImplementedError

    def singles(self) -> list["Single"]:
        """The plans of one solve that this one is made of."""
        raise NotImplementedError


class Stage:
    """A model that takes several solves."""

    def plan(self, training: Training, solver: Solver, adjustment: Adjustment) -> Plan:
        raise NotImplementedError

    def models(self) -> list[Model]:
        """The models that it wraps, at any depth."""
        raise NotImplementedError

    def formula(self, latex: bool = False) -> str:
        """The problems, as text or as LaTeX without delimiters."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.formula()

    def _repr_latex_(self) -> str:
        return f"$${self.formula(latex=True)}$$"


Declaration = Model | Stage


def formula_of_steps(steps: list[tuple[str, Declaration]], latex: bool) -> str:
    """Lines of the form "what to do: formula"."""
    if latex:
        lines = [rf"&\text{{{text}:}} \\ &\quad {model.formula(latex)}" for text, model in steps]
        return r"\begin{aligned}" + r" \\ ".join(lines) + r"\end{aligned}"
    return "\n".join(
        f"{text}:\n  " + model.formula().replace("\n", "\n  ") for text, model in steps
    )


def models_in(declaration: Declaration) -> list[Model]:
    return [declaration] if isinstance(declaration, Model) else declaration.models()


def make_plan(
    declaration: Declaration,
    training: Training,
    solver: Solver,
    adjustment: Adjustment | None = None,
) -> Plan:
    adjustment = adjustment or Adjustment()
    if isinstance(declaration, Model):
        return Single(declaration, training, solver, adjustment)
    return declaration.plan(training, solver, adjustment)


class Single(Plan):
    """One solve, and then the rule."""

    def __init__(
        self, model: Model, training: Training, solver: Solver, adjustment: Adjustment
    ) -> None:
        self.training, self.rule, self.model = training, model.rule, model.bind(training)
        self.engine = Engine(adjustment.apply(self.model), solver)
        labelled = any(block.labels is not None for block in self.model.blocks)
        self.atoms = rules.ClassAtoms(self.model, len(training.classes)) if labelled else None

    def solve(self, queries: np.ndarray, adjustment: Adjustment) -> Solution:
        model = adjustment.apply(self.model.given(queries))
        return self.decide(self.engine.solve(model, queries), model, queries, adjustment.classes)

    def pose(self, queries: np.ndarray, adjustment: Adjustment) -> Iterator[Posed]:
        yield Posed(self, adjustment.apply(self.model.given(queries)), queries)

    def classes_used(self, solution: Solution) -> np.ndarray:
        if self.atoms is None:
            raise ModelError("A screen needs atoms with labels, such as those of Gallery.")
        return self.atoms.sizes(solution.coef, solution.support) > 0

    def singles(self) -> list["Single"]:
        return [self]

    def decide(
        self,
        solution: Solution,
        model: BoundModel,
        queries: np.ndarray,
        allowed: np.ndarray | None = None,
    ) -> Solution:
        """Fill in the scores, the predictions and the SCI."""
        if self.atoms is None:
            return solution
        sizes = self.atoms.sizes(solution.coef, solution.support)
        parts = rules.Decomposition(queries, solution.coef, solution.parts, model.loss, self.atoms)
        scores = np.array(self.rule(parts), dtype=float)
        name = getattr(self.rule, "__name__", "")
        if scores.shape != sizes.shape:
            raise ModelError(
                f"The rule {name} must give a score for each query and class, shape "
                f"{sizes.shape}, but gave {scores.shape}."
            )
        empty = ~sizes.any(axis=1)
        if empty.any():
            scores[empty] = self._closeness(self.atoms, queries[empty])
        if np.isnan(scores).any():
            raise ModelError(f"The rule {name} gave NaN. A class whose code is zero needs a score.")
        if allowed is not None:
            best = np.where(allowed, scores, -np.inf).max(axis=1, keepdims=True)
            scores = np.where(allowed, scores, np.minimum(scores, np.nextafter(best, -np.inf)))
        solution.scores, solution.sci = scores, rules.sci(sizes)
        solution.predictions = self.training.classes[scores.argmax(axis=1)]
        return solution

    def _closeness(self, atoms: rules.ClassAtoms, queries: np.ndarray) -> np.ndarray:
        """Scores for a code of zero, where every rule ties: each class's best correlation."""
        pulls = []
        for block in self.model.blocks:
            if block.labels is not None:
                signed = any(getattr(t, "nonnegative", False) for t in block.penalty.summands())
                pull = block.correlate(queries)
                pulls.append(pull if signed else np.abs(pull))
        joined = np.hstack(pulls)
        floor = joined.min(axis=1)
        best = [joined[:, own].max(axis=1) if len(own) else floor for own in atoms.members()]
        longest = max(block.longest for block in self.model.blocks)
        return np.column_stack(best) / longest - lengths(queries)[:, None]
