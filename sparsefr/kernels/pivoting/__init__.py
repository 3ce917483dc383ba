"""The compiled kernels that `active_set` and `homotopy` share."""
