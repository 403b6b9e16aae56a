"""Reads users' files and writes ours."""
