"""Tables and properties of the plain modules."""
