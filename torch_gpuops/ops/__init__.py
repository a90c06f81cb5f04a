"""A module for each family: declarations, typed functions and fake kernels, side by side."""
