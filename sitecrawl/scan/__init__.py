"""Find the references in a document, and replace them through a callback."""
