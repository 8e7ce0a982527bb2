"""The settings that sitecrawl's own spiders add to the project's.

Our components are in the *_BASE settings, so that a user's ITEM_PIPELINES and the like add to them.
"""

from scrapy.settings import default_settings as _scrapy

LOG_FORMATTER = "sitecrawl.extensions.console.ItemLogFormatter"
ITEM_PROCESSOR = "sitecrawl.pipelines.PipelineManager"  # each spider names its own pipeline

# The frontier hands over only a few requests per host, each once and in order.
SCHEDULER_PRIORITY_QUEUE = "scrapy.pqueues.ScrapyPriorityQueue"
SCHEDULER_MEMORY_QUEUE = "scrapy.squeues.FifoMemoryQueue"
DUPEFILTER_CLASS = "scrapy.dupefilters.BaseDupeFilter"
CONCURRENT_REQUESTS = 0
WARN_ON_GENERATOR_RETURN_VALUE = False  # it parses each callback's source

HTTPPROXY_AUTH_ENCODING = "utf-8"  # as curl sends it

# No file:, ftp:, s3: or data:.
DOWNLOAD_HANDLERS_BASE = dict.fromkeys(
    ("http", "https"), "sitecrawl.middlewares.handler.StreamingDownloadHandler"
)

# Redirects are left to the spider, so that every hop is recorded, judged and de-duplicated like any URL.
# The handler does decompression and time-outs, as it streams.
DOWNLOADER_MIDDLEWARES_BASE = {
    "sitecrawl.middlewares.prescan.PrescanMiddleware": 10,  # it sees a response last
    "sitecrawl.middlewares.offsite.SameHostMiddleware": 50,  # first, to spare other hosts' robots.txt
    "sitecrawl.middlewares.robots.RobotsMiddleware": 100,
    "sitecrawl.middlewares.render.RenderMiddleware": 200,  # before retry, so it sees final responses only
    "scrapy.downloadermiddlewares.defaultheaders.DefaultHeadersMiddleware": 400,
    "scrapy.downloadermiddlewares.useragent.UserAgentMiddleware": 500,
    "sitecrawl.middlewares.retry.RetryMiddleware": 550,
    "sitecrawl.middlewares.login.LoginMiddleware": 700,  # after retry, so it sees every Set-Cookie
    "sitecrawl.middlewares.proxy.ProxyMiddleware": 750,
    "scrapy.downloadermiddlewares.stats.DownloaderStats": 850,
    "sitecrawl.middlewares.login.HostHeadersMiddleware": 950,  # last, so that no other sees a secret
}

# The frontier keeps depth, referrers and URL length, and the spiders want every status.
SPIDER_MIDDLEWARES_BASE: dict[str, int] = {}

EXTENSIONS_BASE = {
    "scrapy.extensions.corestats.CoreStats": 0,
    "scrapy.extensions.logcount.LogCount": 0,
    "scrapy.extensions.logstats.LogStats": 0,
    "scrapy.extensions.memusage.MemoryUsage": 0,
    "scrapy.extensions.closespider.CloseSpider": 0,
    "scrapy.extensions.throttle.AutoThrottle": 0,
    "sitecrawl.extensions.feeds.StrictFeedExporter": 0,
    "sitecrawl.extensions.console.ProgressExtension": 0,
    "sitecrawl.extensions.console.Summary": 1,  # after Progress, and CoreStats, whose reason it corrects
}

FEED_EXPORTERS_BASE = _scrapy.FEED_EXPORTERS_BASE | {
    "csv": "sitecrawl.extensions.exporters.CsvExporter",
    "list": "sitecrawl.extensions.exporters.ListExporter",
    "xml": "sitecrawl.extensions.exporters.XmlExporter",
}
FEED_STORAGES_BASE = _scrapy.FEED_STORAGES_BASE | {
    "": "sitecrawl.extensions.feeds.ReplacingFeedStorage",
    "file": "sitecrawl.extensions.feeds.ReplacingFeedStorage",
    "stdout": "sitecrawl.extensions.feeds.StandardOutput",
}
