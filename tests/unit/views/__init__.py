"""Tests of `sitecrawl.views`."""
