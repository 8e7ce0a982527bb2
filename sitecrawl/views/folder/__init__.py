"""The folder that people open: writing its files, and checking them."""
