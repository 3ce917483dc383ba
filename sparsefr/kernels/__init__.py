"""All code that numba compiles, and the array helpers that every layer shares."""
