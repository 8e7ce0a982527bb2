"""`serve`: a saved site on loopback, at its original addresses."""
