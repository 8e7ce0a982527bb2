"""scrapy history"""

from sitecrawl.cli import history
from sitecrawl.commands import scrapy_command

Command = scrapy_command(history, __name__)
