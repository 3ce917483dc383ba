"""The loop that takes a batch of queries through rounds of pricing and pivoting."""

from typing import NamedTuple

import numpy as np

from ..compiled import inlined_kernel, inner_kernel, kernel
from ..products import length
from .constraints import meet_sums, next_lam
from .entering import Candidates, enter, multiply_panel, set_up
from .pricing import BUCKETS, choose, find_excess
from .simd import WIDE
from .state import IMPRECISE, RUNNING, SOLVED, Dictionary, State, add_rows, refine, resume


class Batch(NamedTuple):
    """Queries and their answers, a row each."""

    queries: np.ndarray
    l1: np.ndarray  # or one row for all
    l2: np.ndarray  # or one row for all
    radii: np.ndarray
    totals: np.ndarray
    progress: np.ndarray  # comes with λ
    codes: np.ndarray  # come as zeros, or as a start
    residuals: np.ndarray


class Slots(NamedTuple):
    """Room for the queries that are under way at one time."""

    factor: np.ndarray
    support: np.ndarray
    sign: np.ndarray
    x: np.ndarray
    panel: np.ndarray
    vectors: np.ndarray


@kernel
def make_slots(count: int, capacity: int, n_features: int) -> Slots:
    return Slots(
        np.empty((count, capacity, capacity + 5)),
        np.empty((count, capacity), np.int64),
        np.empty((count, capacity)),
        np.empty((count, capacity)),
        np.empty((capacity, WIDE)),
        np.empty((3, max(capacity, n_features))),
    )


@inlined_kernel
def state_of(batch: Batch, q: int, slots: Slots, slot: int) -> State:
    return State(
        batch.queries[q],
        batch.l1[min(q, len(batch.l1) - 1)],
        batch.l2[min(q, len(batch.l2) - 1)],
        batch.radii[q],
        batch.totals[q],
        batch.progress[q],
        slots.factor[slot],
        slots.support[slot],
        slots.sign[slot],
        slots.x[slot],
        batch.residuals[q],
        slots.panel,
        slots.vectors[0],
        slots.vectors[1],
        slots.vectors[2, : batch.queries.shape[1]],
    )


@kernel
def solve_batch(
    dictionary: Dictionary, batch: Batch, starts: np.ndarray, n_slots: int, capacity: int
) -> None:
    """Solve every query of the batch.

    With a Gram matrix, `starts` holds Dᵀy and each query runs to its end in turn. Without one, the
    queries in the slots advance together, and one matrix product prices a round for them all.
    """
    n, m = dictionary.atoms.shape
    cached = len(dictionary.gram32) > 0
    slots = make_slots(n_slots, capacity, m)
    room = np.zeros((WIDE + 7, WIDE))
    chosen = np.empty(WIDE + 1, np.int32)
    candidates = Candidates(
        chosen, room[0], room[1], room[2], room[3], room[4], room[5], room[6], room[7:]
    )
    excess = np.full(-(-n // BUCKETS) * BUCKETS, -np.inf, np.float32)
    best, where = np.empty(BUCKETS, np.float32), np.empty(BUCKETS, np.int32)
    residuals = np.empty((n_slots, m), np.float32)
    correlations = np.empty((n_slots, n), np.float32)
    owner, busy, waiting = np.full(n_slots, -1), np.empty(n_slots, np.int64), 0
    while True:
        count = 0
        for slot in range(n_slots):
            if owner[slot] < 0 and waiting < len(batch.queries):
                _begin(dictionary, state_of(batch, waiting, slots, slot), batch.codes[waiting])
                owner[slot], waiting = waiting, waiting + 1
            if owner[slot] >= 0:
                for i in range(m):
                    residuals[count, i] = batch.residuals[owner[slot], i]
                busy[count], count = slot, count + 1
        if count == 0:
            return
        if not cached and count == 1:
            np.dot(dictionary.atoms32, residuals[0], correlations[0])
        elif not cached:
            np.dot(residuals[:count], dictionary.atoms32.T, correlations[:count])

        for row in range(count):
            q = owner[busy[row]]
            state, correlation = state_of(batch, q, slots, busy[row]), correlations[row]
            progress = state.progress
            while progress.status == RUNNING:
                if cached:
                    margin = _correlate(dictionary, state, starts[q], correlation)
                else:
                    margin = 2e-6 * length(state.residual) + 1e-37
                find_excess(dictionary, state, correlation, margin, excess)
                entered = 0
                if choose(excess, best, where, chosen) > (0.0 if progress.exact else margin):
                    if not cached:
                        multiply_panel(dictionary, state, candidates)
                    set_up(dictionary, state, candidates, correlation, margin)
                    entered = enter(dictionary, state, candidates)
                _end_round(dictionary, state, entered, starts[q] if cached else correlations[0, :0])
                if not cached:
                    break
            if progress.status != RUNNING:
                for i in range(progress.size):
                    batch.codes[q, state.support[i]] = state.x[i]
                owner[busy[row]] = -1


@inner_kernel
def _begin(dictionary: Dictionary, state: State, code: np.ndarray) -> None:
    resume(dictionary, state, code)
    state.progress.high = state.progress.least_miss = np.inf
    state.progress.exact = len(dictionary.gram32) == 0 or state.progress.size > 0
    refine(dictionary, state)


@inner_kernel
def _correlate(dictionary: Dictionary, state: State, start: np.ndarray, out: np.ndarray) -> float:
    """out ← Dᵀy − Gx in float32. Gives a bound on its error."""
    for j in range(len(out)):
        out[j] = start[j]
    add_rows(dictionary.gram32, state.support, state.progress.size, state.x, -1.0, out)
    size = 1.0
    for f in range(len(state.query) - len(state.totals), len(state.query)):
        size += abs(state.query[f])
    for i in range(state.progress.size):
        size += abs(state.x[i])
    return 1e-6 * size


@inner_kernel
def _end_round(dictionary: Dictionary, state: State, entered: int, start: np.ndarray) -> None:
    """When nothing enters: go on in full precision, or to the next λ, or stop."""
    progress = state.progress
    progress.rounds += 1
    if progress.status == RUNNING and progress.rounds > dictionary.max_steps + 1000:
        progress.status = IMPRECISE
    if progress.status == RUNNING and entered == 0:
        if not progress.exact:
            progress.exact = True
        elif not meet_sums(dictionary, state, start):
            pass
        elif state.radius < 0:
            progress.status = SOLVED
        else:
            next_lam(dictionary, state)
            progress.least_miss = np.inf
    if progress.status == RUNNING and progress.exact:
        converged = refine(dictionary, state)
        if not converged and len(dictionary.gram32):
            progress.status = IMPRECISE
