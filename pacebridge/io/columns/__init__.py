"""What a column holds: numbers, ages, dates, labels and IDs."""
