"""Tests of `sitecrawl.spiders`."""
