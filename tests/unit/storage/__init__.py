"""Tests of `sitecrawl.storage`."""
