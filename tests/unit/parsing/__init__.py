"""Tests of `sitecrawl.parsing`."""
