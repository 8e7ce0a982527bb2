"""scrapyd-deploy builds its egg through this file. Everything else is in pyproject.toml."""

from setuptools import setup

setup()
