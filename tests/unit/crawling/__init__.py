"""Tests of `sitecrawl.crawling`."""
