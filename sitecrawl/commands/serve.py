"""scrapy serve"""

from sitecrawl.cli import serve
from sitecrawl.commands import scrapy_command

Command = scrapy_command(serve, __name__)
