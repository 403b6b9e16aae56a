"""R's formulas: from their text to the rows and the matrix of a model."""
