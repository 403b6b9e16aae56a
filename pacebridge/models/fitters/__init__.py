"""A module for each family of R's model functions. Each lists its `FITTERS`."""
