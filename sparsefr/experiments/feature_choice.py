"""Features by name, and the ones that fit a declaration."""

import re
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from ..data.dataset import Dataset
from ..errors import InputError
from ..features.projections import Downsample, Eigenfaces, Fisherfaces, Randomfaces
from ..modeling.context import Training
from ..modeling.dictionaries import Identity
from ..modeling.model import Model
from ..stages import registry
from ..stages.built_in import Reweight, Vote
from ..stages.plans import Declaration, Stage, models_in

NAMED: dict[str, Any] = {
    kind.__name__.lower(): kind for kind in (Eigenfaces, Randomfaces, Downsample, Fisherfaces)
}
_RAW = ("pixels", "raw", "none")
_ENOUGH_PIXELS = 48 * 42


def as_features(given: Any, seed: int) -> Any:
    """A transformer, or None for the samples as they are."""
    if isinstance(given, str):
        given = registry.find(given) if ".py:" in given else _named(given, seed)
    if isinstance(given, type) or (callable(given) and not hasattr(given, "transform")):
        given = given()
    if given is not None and not hasattr(given, "transform"):
        raise InputError(f"Features must be a transformer or a name, not {given!r}.")
    return given


def _named(text: str, seed: int) -> Any:
    match = re.fullmatch(r"([a-z]+)(?::0*([1-9]\d*)(?:x0*([1-9]\d*))?)?", text.strip().lower())
    name, *numbers = match.groups() if match else ("",)
    size = [int(number) for number in numbers if number]
    if name in _RAW and not size:
        return None
    if name == "downsample" and len(size) == 2:
        return Downsample((size[0], size[1]))
    if name not in NAMED or len(size) == 2:
        raise InputError(
            f"Cannot read the features {text!r}. Write pixels, downsample:HxW, file.py:name, or "
            f"one of {', '.join(NAMED)} with a positive count, as in eigenfaces:300."
        )
    features = NAMED[name](*size)
    return features.set_params(random_state=seed) if name == "randomfaces" else features


def features_label(features: Any, data: Dataset) -> str:
    """A short name, which `as_features` reads back for the built-in kinds."""
    if features is None:
        return "pixels" if data.image_shape else "raw"
    if parts := getattr(features, "steps", getattr(features, "transformer_list", None)):
        return "+".join(name for name, _ in parts)
    name = type(features).__name__.lower()
    size = getattr(features, "size" if name == "downsample" else "n_components", None)
    return name if size is None else f"{name}:{'x'.join(map(str, np.ravel(size)))}"


def fitting_features(declaration: Declaration | None, data: Dataset, corrupted: bool) -> Any:
    """Eigenfaces, unless the model or the corruption is about single pixels."""
    if declaration is not None and needs_pixels(declaration):
        large = data.image_shape and data.data.shape[1] > _ENOUGH_PIXELS
        return Downsample(_ENOUGH_PIXELS) if large and not corrupted else None
    # No code meets a constraint on the residual when there are more pixels than atoms.
    strict = declaration is not None and any(m.loss.is_constraint for m in models_in(declaration))
    return None if corrupted and not strict else Eigenfaces(300)


def needs_pixels(declaration: Declaration) -> bool:
    """Whether the model treats a sample's entries as pixels, which eigenfaces would mix."""
    if isinstance(declaration, Model):
        has_identity = any(isinstance(d, Identity) for d in declaration.dictionaries)
        return has_identity or _binds_only_to_pictures(declaration)
    inner: list[Declaration] = [p for p in vars(declaration).values() if isinstance(p, Stage)]
    inner += declaration.models()
    return isinstance(declaration, Vote | Reweight) or any(map(needs_pixels, inner))


def _binds_only_to_pictures(model: Model) -> bool:
    """Try the model on made-up samples, so that users' own terms and dictionaries count too."""
    random = np.random.default_rng(0)
    pictures = Training(
        random.random((9, 64)),
        np.arange(9) % 3,
        (8, 8),
        transform=lambda rows: random.random((len(rows), 64)),
    )

    def binds(training: Training) -> bool:
        try:
            with warnings.catch_warnings(action="ignore"):
                model.bind(training)
        except Exception:  # a real fault is reported when the model meets the real data
            return False
        return True

    return not binds(replace(pictures, image_shape=None)) and binds(pictures)
