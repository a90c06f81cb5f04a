"""A module for each family. All are imported, so a new one needs no other change."""
