"""The family `unique` has no gradients."""

WITHOUT_GRADIENT = ["unique", "unique_consecutive"]
