"""Models that take several solves, and how any declaration is run."""
