"""Keeping Jupyter's kernels and TensorBoard closed to the other users of a node."""
