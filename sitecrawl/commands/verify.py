"""scrapy verify"""

from sitecrawl.cli import verify
from sitecrawl.commands import scrapy_command

Command = scrapy_command(verify, __name__)
