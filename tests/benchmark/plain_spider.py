"""The spider that Scrapy's tutorial leads to: LinkExtractor, a Request per link, and no relinking."""

import hashlib
from pathlib import Path
from urllib.parse import urlsplit

import scrapy
from scrapy.http import HtmlResponse
from scrapy.linkextractors import LinkExtractor


class Plain(scrapy.Spider):
    name = "plain"
    custom_settings = {  # noqa: RUF012
        "LOG_LEVEL": "ERROR",
        "TELNETCONSOLE_ENABLED": False,
        "REMOTE_CONTROL_ENABLED": False,
    }

    def __init__(self, url):
        super().__init__(start_urls=[url], allowed_domains=[urlsplit(url).hostname])
        tags = ("a", "area", "link", "img", "script")
        self.links = LinkExtractor(tags=tags, attrs=("href", "src"), deny_extensions=())

    def parse(self, response):
        Path(hashlib.sha1(response.url.encode()).hexdigest()).write_bytes(response.body)
        if isinstance(response, HtmlResponse):
            for link in self.links.extract_links(response):
                if link.url.startswith(self.start_urls[0]):
                    yield scrapy.Request(link.url)
