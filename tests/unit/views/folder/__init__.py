"""Tests of `sitecrawl.views.folder`."""
