"""Tables for the rules in sitecrawl/evidence, with no crawl."""
