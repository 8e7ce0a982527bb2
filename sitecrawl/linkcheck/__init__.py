"""Listing links and judging them."""
