"""R's .rds and .RData files, without R."""
