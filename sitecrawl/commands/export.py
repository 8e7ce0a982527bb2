"""scrapy export"""

from sitecrawl.cli import export
from sitecrawl.commands import scrapy_command

Command = scrapy_command(export, __name__)
