"""What a saved file's behaviour depends on. Each trait is a word in its row of the manifest."""

from sitecrawl.model import media
from sitecrawl.model.kinds import Kind
from sitecrawl.parsing import scripts
from sitecrawl.parsing.document import Document

ROUTER = "router"  # the script, or a script in the page, may take over the clicks on links
APP = "app"  # a known tool draws the page anew for its address
SHELL = "shell"  # the page is empty until its scripts run
MODULES = "modules"  # the page loads ES modules
FORM = "form"
SNAPSHOT = "snapshot"  # the file is the page as a browser built it


def of(document: Document) -> str:
    found = {ROUTER: scripts.is_router(document.code)}
    if document.media_type in media.PAGES:
        found[APP] = any(tool.rebuilds_page for tool in document.tools)
        found[SHELL] = document.is_script_shell
        found[MODULES] = any(reference.kind is Kind.MODULE for reference in document.references)
        found[FORM] = document.has_form
    return " ".join(trait for trait, holds in found.items() if holds)
