"""Downloader middlewares. settings.py gives their order."""
