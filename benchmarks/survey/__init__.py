"""Seeded random calls of each operator that has a twin in torch, each checked and timed beside that twin."""
