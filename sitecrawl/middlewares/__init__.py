"""Downloader middlewares. spiders/wiring.py gives their order."""
