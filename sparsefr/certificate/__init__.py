"""The judge of all answers, its dual bounds, and the Solution that it gives."""
