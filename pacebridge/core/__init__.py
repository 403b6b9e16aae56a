"""The records and services that every stage is built from."""
