"""The only code that touches the saved copy."""
