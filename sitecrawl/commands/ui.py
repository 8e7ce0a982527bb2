"""scrapy ui"""

from sitecrawl.commands import scrapy_command

Command = scrapy_command(__name__)
