"""The one way in which sparsefr compiles a function with numba."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

# Sums may be reordered, so that loops vectorize; infinities and NaN keep their meaning.
_OPTIONS = {
    "nogil": True,
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}

# numba's cache misses changes in the other files that a kernel calls into, as after an upgrade.
_SHARED = sorted(Path(__file__).parent.rglob("*.py"))
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _SHARED)).hexdigest()[:8]


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first call, release the GIL, and cache on disk if there is a folder for it."""
    function.__qualname__ += f"_{_DIGEST}"  # it names the cache's files
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # numba found no folder that it can write to
        return numba.njit(**_OPTIONS)(function)


def can_cache() -> bool:
    """Whether compiled kernels are kept for later runs."""
    return kernel(lambda: None).stats.cache_path is not None


def inner_kernel(function: Callable[..., Any]) -> Any:
    """A kernel that only kernels call, and that allocates nothing, so it counts no references."""
    return numba.njit(no_cpython_wrapper=True, _nrt=False, forceinline=True, **_OPTIONS)(function)


def inlined_kernel(function: Callable[..., Any]) -> Any:
    """A kernel that is pasted into its callers, and so can return what a compiled one cannot."""
    return numba.njit(inline="always")(function)
