"""Turns the declaration of an operator into its registration and its rules for autograd, vmap and DTensor."""
