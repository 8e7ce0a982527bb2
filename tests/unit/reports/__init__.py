"""Tests of `sitecrawl.reports`."""
