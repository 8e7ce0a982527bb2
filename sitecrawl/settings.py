"""The project's Scrapy settings. docs/reference.md describes those that are meant to be changed."""

from scrapy.settings import default_settings as _scrapy

from sitecrawl import __version__

BOT_NAME = "sitecrawl"
SPIDER_MODULES = ["sitecrawl.spiders"]
COMMANDS_MODULE = "sitecrawl.commands"

SITECRAWL_START = None
SITECRAWL_URL_FILTER = None
SITECRAWL_ALLOW_PRIVATE = False
SITECRAWL_DETECT_TRAPS = True
SITECRAWL_MAX_WAIT = 300
SITECRAWL_CHROMIUM = None
SITECRAWL_OUTCOME = None

USER_AGENT = f"sitecrawl/{__version__} (site copier and link checker; Scrapy)"
ROBOTSTXT_OBEY = True
ROBOTSTXT_USER_AGENT = "sitecrawl"
DEFAULT_REQUEST_HEADERS = {"Accept": "text/html,application/xhtml+xml,*/*;q=0.8"}
DOWNLOAD_VERIFY_CERTIFICATES = True

LOG_LEVEL = "WARNING"
LOGSTATS_INTERVAL = 15  # seconds between lines of progress, where there is no terminal
LOG_FORMATTER = "sitecrawl.extensions.log_formatter.Formatter"
FEED_EXPORT_ENCODING = "utf-8"

# The frontier hands over only a few requests per host, each once and in order, and the download handler
# holds the ceiling. Scrapy's own limits would only get in their way.
SCHEDULER_PRIORITY_QUEUE = "scrapy.pqueues.ScrapyPriorityQueue"
SCHEDULER_MEMORY_QUEUE = "scrapy.squeues.FifoMemoryQueue"
DUPEFILTER_CLASS = "scrapy.dupefilters.BaseDupeFilter"
CONCURRENT_REQUESTS = 0
CONCURRENT_REQUESTS_PER_DOMAIN = 1000
CONCURRENT_ITEMS = 1  # Scrapy starts this many tasks for every response
WARN_ON_GENERATOR_RETURN_VALUE = False  # it parses each callback's source

# Our components are in the *_BASE settings, so that a user's -s ITEM_PIPELINES=... and the like add to them.

ITEM_PROCESSOR = "sitecrawl.pipelines.manager.Pipelines"  # each spider names its own pipeline

# No file:, ftp:, s3: or data:.
DOWNLOAD_HANDLERS_BASE = dict.fromkeys(("http", "https"), "sitecrawl.download.handler.Handler")
DOWNLOAD_HANDLERS = dict(DOWNLOAD_HANDLERS_BASE)  # without a reactor, Scrapy writes its own into the base

# Redirects are left to the spider, so that every hop is recorded, judged and de-duplicated like any URL.
# The handler does decompression and time-outs, as it streams.
DOWNLOADER_MIDDLEWARES_BASE = {
    "sitecrawl.middlewares.offsite.SameHostMiddleware": 50,  # first, to spare other hosts' robots.txt
    "sitecrawl.middlewares.robots.RobotsMiddleware": 100,
    "sitecrawl.middlewares.render.RenderMiddleware": 200,  # before retry, so it sees final answers only
    "scrapy.downloadermiddlewares.defaultheaders.DefaultHeadersMiddleware": 400,
    "scrapy.downloadermiddlewares.useragent.UserAgentMiddleware": 500,
    "sitecrawl.middlewares.retry.RetryMiddleware": 550,
    "sitecrawl.middlewares.login.LoginMiddleware": 700,  # after retry, so it sees every Set-Cookie
    "scrapy.downloadermiddlewares.httpproxy.HttpProxyMiddleware": 750,
}

# The frontier keeps depth, referrers and URL length, and the spiders want every status.
SPIDER_MIDDLEWARES_BASE: dict[str, int] = {}

# Left out: the telnet console and remote control, which listen on a port, and AutoThrottle (see net/pace.py).
EXTENSIONS_BASE = {
    "scrapy.extensions.corestats.CoreStats": 0,
    "scrapy.extensions.closespider.CloseSpider": 0,
    "sitecrawl.extensions.feeds.Feeds": 0,
    "sitecrawl.extensions.progress.Progress": 0,
    "sitecrawl.extensions.summary.Closing": 0,
}
TELNETCONSOLE_ENABLED = False
REMOTE_CONTROL_ENABLED = False

FEED_EXPORTERS_BASE = _scrapy.FEED_EXPORTERS_BASE | {
    "csv": "sitecrawl.extensions.exporters.CsvExporter",
    "list": "sitecrawl.extensions.exporters.ListExporter",
    "xml": "sitecrawl.extensions.exporters.XmlExporter",
}
