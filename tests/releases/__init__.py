"""What each release offered and stored. `tests/test_releases.py` holds later code to it."""
