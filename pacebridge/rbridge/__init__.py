"""Runs R, through rpy2, in a worker process."""
