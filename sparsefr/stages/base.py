"""Stage: a model that takes several solves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..certificate.solution import Solution
from ..errors import ModelError, Printable
from ..modeling.context import Training
from ..modeling.model import Model
from .registry import declaration_of

Solve = Callable[..., Solution]


@dataclass(frozen=True, eq=False)
class Step:
    """A model that a stage will solve, and that is therefore set up once, at `fit`.

    Args:
        model: A model or a stage.
        training: The data to build its dictionaries from, if not the stage's own.
        solver: Its own solver, in place of the classifier's.
        changes: What `solve` will change: "classes", or the name of a vector that gets weights.
            Saying so is optional. It lets the solver be checked and prepared for that at `fit`.
        name: The title of its panel in `explain`. Steps with no name get no panel of their own.
    """

    model: Any
    training: Training | None = None
    solver: Any = None
    changes: Sequence[str] = ()
    name: str = ""


class Stage(Printable):
    """A model that takes several solves. It wraps any models, and goes wherever a model goes.

    A subclass passes the models that it wraps to this constructor, and writes `run`.
    """

    training: Training  # set before `steps` is called
    titles: Sequence[str] = ()  # what is done with each model, for the formula

    def __init__(self, *models: Any) -> None:
        self.models = [declare(model) for model in models]

    def steps(self, training: Training) -> list[Step]:
        """The steps, by default one a model. It runs at `fit`, on a copy that it may change."""
        names = [
            f"Step {n}" if len(self.models) > 1 else "" for n in range(1, len(self.models) + 1)
        ]
        return [Step(model, name=name) for model, name in zip(self.models, names, strict=True)]

    def run(self, solve: Solve, queries: np.ndarray) -> Solution:
        """The Solution for a batch of scaled queries. It may run in several threads at once.

        solve(step, queries, classes=, atoms=, weights=, start=, solver=) gives a step's Solution.
        `step` is its number, or a model or Step that is then set up on the spot. `classes` marks
        the classes that each query may use, and `atoms` those atoms, by the code's name. `weights`
        gives w by a code's name or by "residual", and turns that term f(v) into f(w∘v). `start` is
        a Solution to warm-start from.
        """
        raise ModelError(f"{type(self).__name__} must define run(self, solve, queries).")

    def share(self, step: int, values: np.ndarray) -> np.ndarray:
        """A step's part of the weights or marks that an outer stage gives for a longer code.

        Only a stage that joins the codes of its steps needs this.
        """
        return values

    @property
    def needs_pixels(self) -> bool:
        """Whether it treats a sample's entries as pixels. By default, whether a model does."""
        return any(model.needs_pixels for model in self.models)

    def formula(self, latex: bool = False) -> str:
        """The problems, as text or as LaTeX without delimiters."""
        titles = self.titles or [
            f"{type(self).__name__}, step {n + 1}" for n in range(len(self.models))
        ]
        steps = zip(titles, (model.formula(latex) for model in self.models), strict=True)
        if latex:
            lines = [rf"&\text{{{title}:}} \\ &\quad {formula}" for title, formula in steps]
            return r"\begin{aligned}" + r" \\ ".join(lines) + r"\end{aligned}"
        return "\n".join(f"{title}:\n  " + text.replace("\n", "\n  ") for title, text in steps)

    def __repr__(self) -> str:
        return self.formula()

    def _repr_latex_(self) -> str:
        return f"$${self.formula(latex=True)}$$"


Declaration = Model | Stage


def declare(model: Any) -> Declaration:
    """The declaration for a declaration, a function that gives one, or a name."""
    declared = declaration_of(model, Declaration)
    if isinstance(declared, Stage) and not hasattr(declared, "models"):
        raise ModelError(f"{type(declared).__name__}.__init__ must call super().__init__(*models).")
    return declared


def models_in(declaration: Declaration) -> list[Model]:
    """The models that it wraps, at any depth."""
    if isinstance(declaration, Model):
        return [declaration]
    return [model for inner in declaration.models for model in models_in(inner)]


def require_number(value: Any, holds: Callable[[Any], bool], message: str) -> None:
    """Raise a ModelError with the message unless the value is a number for which this holds."""
    if not (isinstance(value, int | float | np.integer | np.floating) and holds(value)):
        raise ModelError(f"{message}, not {value!r}.")
