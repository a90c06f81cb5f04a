"""The functions of the family `regions` that have a float result. See `tests/support/gradients.py`."""

WITHOUT_GRADIENT = ["distance_transform"]
