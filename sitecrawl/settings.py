"""The project's Scrapy settings. docs/reference.md describes those that are meant to be changed.

They hold for every spider. Our components are wired in spiders/wiring.py, so others run on stock Scrapy.
"""

from scrapy.settings import default_settings as _scrapy

from sitecrawl import __version__
from sitecrawl.model import media as _media

BOT_NAME = "sitecrawl"
SPIDER_MODULES = ["sitecrawl.spiders"]
NEWSPIDER_MODULE = "sitecrawl.spiders"
COMMANDS_MODULE = "sitecrawl.commands"

SITECRAWL_START = None
SITECRAWL_URL_FILTER = None
SITECRAWL_ALLOW_PRIVATE = False
SITECRAWL_DETECT_TRAPS = True
SITECRAWL_MAX_WAIT = 300  # seconds
SITECRAWL_CHROMIUM = None
SITECRAWL_OUTCOME = None

USER_AGENT = f"sitecrawl/{__version__} (site copier and link checker; Scrapy)"
ROBOTSTXT_OBEY = True
ROBOTSTXT_USER_AGENT = "sitecrawl"
DEFAULT_REQUEST_HEADERS = {"Accept": _media.ACCEPT_PAGE}
DOWNLOAD_VERIFY_CERTIFICATES = True

LOG_LEVEL = "WARNING"
LOGSTATS_INTERVAL = 15  # seconds between lines of progress, where there is no terminal
FEED_EXPORT_ENCODING = "utf-8"
# Scrapy checks the format of -O before it knows the spider. It is the base, so that a user's add to it.
FEED_EXPORTERS_BASE = _scrapy.FEED_EXPORTERS_BASE | {"list": "sitecrawl.extensions.exporters.ListExporter"}

# Both listen on a port.
TELNETCONSOLE_ENABLED = False
REMOTE_CONTROL_ENABLED = False
