"""What tables and matrices share: compression, decoding, delimiters and headers."""
