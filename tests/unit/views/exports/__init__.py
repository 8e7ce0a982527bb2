"""Tests of `sitecrawl.views.exports`."""
