"""Judging what a site answers: junk, endless addresses, soft 404s, challenges, and a refresh."""
