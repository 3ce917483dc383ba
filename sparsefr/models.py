"""The named models. Each is a plain function of public components, as a user's own would be.

T holds the training samples as columns and a is their code. T_c and a_c belong to class c of K.
"""

from functools import partial

import numpy as np

from .data.pixels import is_count
from .modeling import maps, rules
from .modeling.dictionaries import Centroids, Gallery, Identity, Subspaces, Variations
from .modeling.model import Model
from .modeling.sets import JointL2
from .modeling.terms import L1, L2, Ball, Exact, GroupL2, NonNegative, Nuclear, Quadratic, SumTo
from .stages.base import require_number
from .stages.per_class import PerClass
from .stages.refit import Refit
from .stages.registry import NAMED
from .stages.reweight import Reweight
from .stages.vote import Vote

__all__ = [
    "src",
    "lasso",
    "esrc",
    "ridge",
    "sr_rls",
    "bpdn",
    "occlusion",
    "partitioned",
    "weighted_src",
    "group_src",
    "elastic_net",
    "nrc",
    "crc",
    "procrc",
    "ssrc",
    "rsc",
    "nmr",
    "hull",
    "llc",
    "sqrt_lasso",
    "block_src",
    "lrc",
    "tptsr",
    "reweighted_l1",
    "joint_src",
]


def src() -> Model:
    """min ‖a‖₁ subject to Ta = y (Wright et al. 2009)."""
    return Model(Gallery(L1()), loss=Exact())


def lasso(lam: float = 0.005) -> Model:
    """min ½‖y − Ta‖² + λ‖a‖₁, which Iliadis et al. (2014) call SRC."""
    return Model(Gallery(lam * L1()), loss=Quadratic())


def esrc(lam: float = 0.005) -> Model:
    """min ½‖y − Ta − Vb‖² + λ‖a‖₁ + λ‖b‖₁, with V the variations (Deng, Hu and Guo 2012)."""
    return Model(Gallery(lam * L1()), Variations(lam * L1()), loss=Quadratic())


def ridge(lam: float = 0.001) -> Model:
    """min ½‖y − Ta‖² + ½λ‖a‖², with the plain residual as its rule (CR-RLS)."""
    return Model(Gallery(lam * Quadratic()), loss=Quadratic())


def sr_rls(lam: float = 0.005, refit_lam: float = 0.001) -> Refit:
    """`esrc`, and then `ridge` on the classes that it used (Iliadis et al. 2014)."""
    return Refit(screen=esrc(lam), refit=ridge(refit_lam))


def bpdn(radius: float = 0.05) -> Model:
    """min ‖a‖₁ subject to ‖y − Ta‖₂ ≤ radius (Wright et al. 2009)."""
    return Model(Gallery(L1()), loss=Ball(radius))


def occlusion() -> Model:
    """min ‖a‖₁ + ‖e‖₁ subject to Ta + e = y, meant for pixels (Wright et al. 2009)."""
    return Model(Gallery(L1()), Identity(L1()), loss=Exact())


def partitioned(grid: tuple[int, int] = (4, 2)) -> Vote:
    """`occlusion` on each tile, and a majority vote."""
    return Vote(occlusion(), grid)


def weighted_src(lam: float = 0.005, power: float = 1.0) -> Model:
    """min ½‖y − Ta‖² + λ Σ ‖y − tᵢ‖^power |aᵢ|, so that near samples are cheap."""
    return Model(Gallery(lam * L1(weights=partial(_distances, power=power))), loss=Quadratic())


def _distances(query: np.ndarray, atoms: np.ndarray, power: float) -> np.ndarray:
    squares = np.vecdot(atoms, atoms) - 2 * (atoms @ query) + query @ query
    return np.maximum(squares, 0) ** (power / 2)


def group_src(lam: float = 0.005) -> Model:
    """min ½‖y − Ta‖² + λ Σ_c ‖a_c‖₂, which selects whole classes."""
    return Model(Gallery(lam * GroupL2()), loss=Quadratic())


def elastic_net(lam: float = 0.005, ridge_lam: float = 0.001) -> Model:
    """min ½‖y − Ta‖² + λ‖a‖₁ + ½ ridge_lam ‖a‖²"""
    return Model(Gallery(lam * L1() + ridge_lam * Quadratic()), loss=Quadratic())


def nrc() -> Model:
    """min ½‖y − Ta‖² subject to a ≥ 0 (Xu et al. 2019)."""
    return Model(Gallery(NonNegative()), loss=Quadratic())


def crc(lam: float = 0.001) -> Model:
    """`ridge`, with the rule argmin ‖y − T_c a_c‖₂ ÷ ‖a_c‖₂ (Zhang, Yang and Feng 2011)."""
    return Model(Gallery(lam * Quadratic()), loss=Quadratic(), rule=rules.regularized_residual)


def procrc(lam: float = 0.001, gamma: float = 0.001) -> Model:
    """min ‖y − Ta‖² + λ‖a‖² + (γ/K) Σ_c ‖Ta − T_c a_c‖², halved (Cai et al. 2016).

    The rule is argmin ‖Ta − T_c a_c‖₂. It needs an n × n matrix, so at most 12,000 samples.
    """
    penalty = lam * Quadratic() + gamma * Quadratic().of(maps.disagreement)
    return Model(Gallery(penalty), loss=Quadratic(), rule=rules.agreement)


def ssrc(lam: float = 0.005) -> Model:
    """min ½‖y − Pp − Vb‖² + λ‖p‖₁ + λ‖b‖₁, with P the class means (Deng, Hu and Guo 2013)."""
    return Model(Centroids(lam * L1()), Variations(lam * L1()), loss=Quadratic())


def rsc(
    lam: float = 0.001,
    quantile: float = 0.8,
    rounds: int = 15,
    last_quantile: float = 0.4,
    momentum: float = 0.9,
) -> Reweight:
    """Repeat min ‖W^½(y − Ta)‖² + λ‖a‖₁, with W from the last residual (Yang et al. 2011).

    The rule is argmin ‖W^½(y − T_c a_c)‖₂. The paper keeps one quantile, 0.8 or under
    occlusion 0.5, for up to 10 rounds with no momentum. These defaults need no such choice.
    """
    weighted = Model(Gallery(lam * L1()), loss=2 * Quadratic(), rule=rules.residual_loss)
    return Reweight(weighted, rounds, quantile, last_quantile=last_quantile, momentum=momentum)


def nmr(lam: float = 1.0) -> Model:
    """min ‖y − Ta‖_* + ½λ‖a‖², with the residual as a picture (Yang et al. 2017).

    The rule is argmin ‖Ta − T_c a_c‖_*.
    """
    return Model(Gallery(lam * Quadratic()), loss=Nuclear(), rule=rules.agreement_loss)


def hull() -> Model:
    """min ½‖y − Ta‖² subject to a ≥ 0 and Σa = 1: the nearest point of the convex hull."""
    return Model(Gallery(NonNegative() + SumTo(1)), loss=Quadratic())


def llc(lam: float = 0.001, sigma: float = 1.0) -> Model:
    """min ½‖y − Ta‖² + ½λ Σ (dᵢaᵢ)² subject to Σa = 1, with dᵢ = exp(‖y − tᵢ‖ / σ).

    This is locality-constrained linear coding. ‖y − tᵢ‖ is taken relative to the largest.
    """
    return Model(Gallery(lam * Quadratic(partial(_locality, sigma=sigma)) + SumTo(1)))


def _locality(query: np.ndarray, atoms: np.ndarray, sigma: float) -> np.ndarray:
    distances = _distances(query, atoms, 1.0)
    return np.exp(2 * distances / (sigma * (distances.max() or 1.0)))


def sqrt_lasso(lam: float = 0.05) -> Model:
    """min ‖y − Ta‖₂ + λ‖a‖₁, the square-root lasso, whose λ need not follow the noise level."""
    return Model(Gallery(lam * L1()), loss=L2())


def block_src(lam: float = 0.005) -> Model:
    """min ½‖y − Ta‖² + λ Σ_c ‖T_c a_c‖₂, solved in an orthonormal basis U_c of each class."""
    return Model(Subspaces(lam * GroupL2()), loss=Quadratic())


def lrc() -> PerClass:
    """min ½‖y − T_c a_c‖² for each class alone: linear regression classification."""
    return PerClass(Model(Gallery(), loss=Quadratic()))


def tptsr(n_kept: int = 50, lam: float = 0.001) -> Refit:
    """`ridge`, and then `ridge` on the `n_kept` atoms with the least ‖y − aᵢtᵢ‖₂."""
    require_number(n_kept, is_count, "tptsr needs a whole number n_kept ≥ 1")
    return Refit(ridge(lam), ridge(lam), keep=partial(_best_alone, count=n_kept))


def _best_alone(
    codes: np.ndarray, queries: np.ndarray, gallery: np.ndarray, count: int
) -> np.ndarray:
    excess = codes * (codes * np.vecdot(gallery, gallery) - 2 * queries @ gallery.T)  # over ‖y‖²
    kept, count = np.zeros(codes.shape, dtype=bool), min(count, len(gallery))
    np.put_along_axis(kept, np.argpartition(excess, count - 1)[:, :count], True, axis=1)
    return kept


def reweighted_l1(lam: float = 0.005, epsilon: float = 1.0, rounds: int = 4) -> Reweight:
    """The lasso, and then rounds of ½‖y − Ta‖² + λ Σ wᵢ|aᵢ| with wᵢ = 1 / (|last aᵢ| + ε)."""
    require_number(epsilon, lambda e: e > 0, "reweighted_l1 needs a positive epsilon")
    return Reweight(lasso(lam), rounds, weights=partial(_log_slope, epsilon=epsilon), on="gallery")


def _log_slope(codes: np.ndarray, epsilon: float) -> np.ndarray:
    return 1 / (np.abs(codes) + epsilon)


def joint_src(lam: float = 0.005) -> Model:
    """min ½ Σ_v ‖y_v − T a_v‖² + λ Σ_j ‖A[:, j]‖₂ over a set of queries. For one, the lasso."""
    return Model(Gallery(lam * JointL2()), loss=Quadratic())


NAMED.update({name: globals()[name] for name in __all__})
