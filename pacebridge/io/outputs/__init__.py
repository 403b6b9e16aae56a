"""What we write, and the checksums that record it."""
