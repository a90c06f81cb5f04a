"""This folder goes on the PYTHONPATH of an accelerated job, so it holds nothing else to import."""
