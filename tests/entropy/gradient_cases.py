"""The family `entropy` has no gradients."""

WITHOUT_GRADIENT = ["local_entropy"]
