"""The report formats other than HTML, by the suffix of the report's name."""

from sitecrawl.reports import junit, markdown, sarif

FOR_CI = {".md": markdown.render, ".xml": junit.render, ".sarif": sarif.render}
