"""Scrapy extensions and exporters."""
