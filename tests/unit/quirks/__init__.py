"""Tests of `sitecrawl.quirks`."""
