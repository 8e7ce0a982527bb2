"""scrapy changes"""

from sitecrawl.cli import changes
from sitecrawl.commands import scrapy_command

Command = scrapy_command(changes, __name__)
