"""What each release offered and stored. `tests/releases/test_releases.py` holds later code to it.

| folder   | recorded from commit | with torch |
|----------|----------------------|------------|
| format-1 | c417480              | 2.11       |
| format-2 | ac36416              | 2.11       |
"""
