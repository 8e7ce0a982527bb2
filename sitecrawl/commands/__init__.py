"""Scrapy commands: crawl, serve and verify."""
