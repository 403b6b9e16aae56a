"""Compares the two engines, or any two tables."""
