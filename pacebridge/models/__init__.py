"""R's model terms, and the rows and matrices that they make."""
