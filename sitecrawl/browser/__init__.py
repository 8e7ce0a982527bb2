"""Chromium: launching it, and rendering pages in it."""
