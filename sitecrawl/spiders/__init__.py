"""The spiders: they translate between Scrapy and a plain crawl."""
