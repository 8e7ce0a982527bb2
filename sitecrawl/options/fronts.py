"""The private settings by which a front tells the spiders how sitecrawl was started."""

FRONT = "_SITECRAWL_FRONT"  # scrapy, sitecrawl or python
COMMAND = "_SITECRAWL_COMMAND"  # under `sitecrawl`: save, links or check
