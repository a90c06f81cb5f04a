"""A module for each family: schemas, fake kernels, vmap rules and typed functions, side by side."""
