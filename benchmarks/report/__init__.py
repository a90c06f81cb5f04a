"""Turns the results of one GPU run and one CPU run into the docs' pages and charts."""
