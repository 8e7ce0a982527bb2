"""Tests of `sitecrawl.model`."""
