"""Tests of `sitecrawl.download`."""
