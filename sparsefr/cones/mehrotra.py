"""Mehrotra's primal-dual interior-point method, for linear, quadratic and second-order cones."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..kernels import scaling
from .kkt import KKT
from .program import ConeProgram, Iterate

TO_BOUNDARY = 0.99  # the share of the way to the cones' boundary that a step may go
FLOOR = 1e-3  # the least distance of a cold start from that boundary
BACK_OFF = 0.1  # how far a warm start moves from it, relative to the mean of s or of z
REFINE = 1e-4  # the accuracy of a Newton step, relative to the present error
RAY = 1e-9  # how nearly a direction must prove infeasibility or unboundedness


class Direction(NamedTuple):
    """A Newton step: of the unconstrained unknowns, and of the two cone variables s and z."""

    free: np.ndarray
    ds: np.ndarray
    dz: np.ndarray
    s_step: float  # the longest steps that stay in the cones
    z_step: float


def predictor_corrector(
    s: np.ndarray, z: np.ndarray, degree: int, newton: Callable[[float, Any], Direction]
) -> Direction:
    """The combined direction. newton(μ, affine) aims at s∘z = μ, less the affine step's ds∘dz."""
    affine = newton(0.0, None)
    gap = np.vdot(s, z)
    ahead = np.vdot(s + min(affine.s_step, 1) * affine.ds, z + min(affine.z_step, 1) * affine.dz)
    centering = min(ahead / gap, 1) ** 3 if gap > 0 else 0.0
    return newton(float(centering * gap / max(degree, 1)), affine)


class PrimalDual:
    """The iterate (w, s, z) for Pw + c + Aᵀz = 0, Aw + s = b and s∘z = μ, from an infeasible start.

    `error` is the worst of the relative duality gap and the two relative residuals.
    """

    def __init__(
        self, program: ConeProgram, kkt: KKT, c: np.ndarray, b: np.ndarray, start: Any = None
    ) -> None:
        """`c` and `b` replace the program's, so that one KKT system serves many queries.

        `start` is a well centered (w, s, z) of a similar program, with NaN for the new rows.
        """
        self.program, self.kkt, self.n, self.n_iter = program, kkt, len(c), 0
        self.target, self.c, self.b = np.concatenate([-c, b]), c, b
        first, heads = kkt.scaling.first, kkt.scaling.heads
        self.axis = np.zeros(len(b))  # e, the identity of the Jordan product
        self.axis[first : heads[0]] = self.axis[heads[:-1]] = 1
        self.degree = int(self.axis.sum())
        self.is_linear = not len(program.P.data) and len(heads) == 1
        w, self.s, z = self._cold_start() if start is None else self._warm_start(*start)
        self.point = np.concatenate([w, z])
        self.z = self.point[self.n :]
        with np.errstate(all="ignore"):
            self._measure()

    def _cold_start(self) -> tuple[np.ndarray, ...]:
        """Mehrotra's: the least-squares solution of the two equations, moved inside the cones."""
        first, heads, axis = self.kkt.scaling.first, self.kkt.scaling.heads, self.axis
        self.kkt.factorize(axis, axis)
        w, z = np.split(self.kkt.solve(self.target), [self.n])
        s = np.concatenate([np.zeros(first), -z[first:]])
        for v in (s, z):
            tails = np.sqrt(np.add.reduceat((v * (1 - axis)) ** 2, heads[:-1]))
            least = np.append(v[first : heads[0]], v[heads[:-1]] - tails).min(initial=0)
            v += (FLOOR - 1.5 * least) * axis
        shift = s @ z / 2 * axis
        return w, s + shift / max(z @ axis, FLOOR), z + shift / max(s @ axis, FLOOR)

    def _warm_start(self, w: np.ndarray, s: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, ...]:
        """The given point, moved away from the boundary so that the new variables have room."""
        new, s, z = np.isnan(s), np.nan_to_num(s), np.nan_to_num(z)
        count = max(self.axis @ ~new, 1)
        shift = self.axis * np.where(new, 1.0, BACK_OFF)
        return (
            np.nan_to_num(w),
            s + shift * (s @ self.axis / count or 1),
            z + shift * (z @ self.axis / count or 1),
        )

    def _measure(self) -> None:
        n, w = self.n, self.point[: self.n]
        self.residual = self.target - self.kkt.times(self.point)
        self.residual[n:] -= self.s
        self.infeasibility = np.abs(self.residual).max()
        Pw = self.program.P.times(w, n)
        self.objective = w @ (Pw / 2 + self.c) + self.program.offset
        self.gap = self.s @ self.z + abs(self.residual[:n] @ w) + abs(self.residual[n:] @ self.z)
        self.error = max(self.gap / max(abs(self.objective), 1e-300), self.infeasibility / 10)

    def _newton(self, target: float, affine: Direction | None) -> Direction:
        kkt, cones, right = self.kkt, self.kkt.scaling, self.residual.copy()
        aim, tol = self.s, np.inf
        if affine is not None:
            aim = scaling.centering(cones, self.s, self.z, affine.ds, affine.dz, target)
            tol = max(REFINE * min(self.error, 1), 1e-15)
        right[self.n :] += aim
        step = kkt.solve(right, tol)
        dz = step[self.n :]
        ds = scaling.slack_step(cones, kkt.row_diagonal, aim, dz)
        steps = scaling.max_step(cones, self.s, ds), scaling.max_step(cones, self.z, dz)
        return Direction(step[: self.n], ds, dz, *(steps if self.is_linear else [min(steps)] * 2))

    def step(self) -> str:
        """Take one step. Gives "running", or why no more can be taken."""
        self.kkt.factorize(self.s, self.z)
        dw, ds, dz, *steps = predictor_corrector(self.s, self.z, self.degree, self._newton)
        primal, dual = (min(TO_BOUNDARY * step, 1.0) for step in steps)
        if not np.isfinite(dw.sum() + dz.sum() + ds.sum() + primal + dual):
            return "inaccurate"
        before, error, saved = self.infeasibility, self.error, (self.point.copy(), self.s.copy())
        self.point[: self.n] += primal * dw
        self.s += primal * ds
        self.z += dual * dz
        self.n_iter += 1
        self._measure()
        if error < 1e-5 and not self.error < 100 * error:  # rounding has ruined the step
            self.point[:], self.s[:] = saved
            self._measure()
            return "inaccurate"
        if self.infeasibility > max(before / 2, RAY):
            return self._diverging(dw, dz) or ("running" if primal + dual > 1e-4 else "inaccurate")
        return "running"

    def _diverging(self, dw: np.ndarray, dz: np.ndarray) -> str | None:
        """Whether the step is a certificate of infeasibility or unboundedness (Farkas's lemma)."""
        n, program = self.n, self.program
        for z in (self.z, dz):
            if self.b @ z < 0 and np.abs(z).max() > 1e3:
                z = program.into_dual_cone(z)
                image = self.kkt.times(np.concatenate([np.zeros(n), z]))
                if np.abs(image[:n]).max() < -RAY * (self.b @ z):
                    return "infeasible"
        if self.c @ dw < 0 and np.abs(dw).max() > 1e3:
            image = self.kkt.times(np.concatenate([dw, np.zeros(len(dz))]))
            inside = program.into_dual_cone(-image[n:])  # these cones are their own duals
            image[n + self.kkt.scaling.first :] += inside[self.kkt.scaling.first :]
            feasible = np.abs(self.residual[n:]).max(initial=0) < 1e-6 * np.abs(self.point).max()
            if feasible and np.abs(image).max() < -RAY * (self.c @ dw):
                return "unbounded"
        return None

    def iterate(self, status: str) -> Iterate:
        return Iterate(self.point[: self.n].copy(), self.z.copy(), status, self.n_iter, {})

    def polished(self, status: str) -> Iterate:
        """The iterate after a full Newton step on the residuals alone, which a dual bound needs."""
        with np.errstate(all="ignore"):
            step = self.kkt.solve(self.residual, 1e-15)
        is_small = np.abs(step).max() <= 1e-3 * np.abs(self.point).max()
        w, z = np.split(self.point + step if is_small else self.point.copy(), [self.n])
        return Iterate(w, z, status, self.n_iter, {})

    def steps(self, max_iter: int) -> Iterator[str]:
        """Take steps, and give each one's status, until the method ends or stalls."""
        status, best, since = "running", np.inf, 0
        while status == "running":
            with np.errstate(all="ignore"):
                status = self.step() if self.n_iter < max_iter else "limit"
            progress = max(self.gap, self.infeasibility)
            best, since = (progress, 0) if progress < best / 2 else (best, since + 1)
            if status == "running" and since >= (3 if best < 1e-9 else 15):
                status = "inaccurate"
            yield status
