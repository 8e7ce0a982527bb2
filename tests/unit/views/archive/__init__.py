"""Tests of `sitecrawl.views.archive`."""
