"""Tests of `sitecrawl.linkcheck`."""
