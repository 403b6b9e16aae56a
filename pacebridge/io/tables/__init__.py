"""Tables from files and frames, and their joins."""
