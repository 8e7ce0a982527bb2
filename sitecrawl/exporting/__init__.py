"""Writing a site in other formats than the folder."""
