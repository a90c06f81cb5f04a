"""Builds native libraries on first use, and caches them."""
