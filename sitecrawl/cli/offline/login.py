"""sitecrawl login"""

import argparse
import shlex
from pathlib import Path

from sitecrawl.browser import launch
from sitecrawl.cli.options import chosen_chromium
from sitecrawl.cli.output import Say, show
from sitecrawl.model import urls
from sitecrawl.model.errors import UsageError
from sitecrawl.model.formatting import format_count
from sitecrawl.model.outcome import DONE

ABOUT = "Sign in to a site in a browser window, and keep that login in a file for --cookies"


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("url", metavar="URL", help="the site, or its page for signing in")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE", help="the file to write")


def run(options: argparse.Namespace, say: Say) -> int:
    try:
        url = urls.parse_start(options.url).url
    except ValueError as error:
        raise UsageError(f"invalid address: {error}") from None
    chromium = launch.find(chosen_chromium(options), "login")

    from sitecrawl.browser import login  # it needs the optional Playwright

    file = options.output.expanduser()
    login.check(file)
    show("Sign in in the browser's window. When the site shows that you are in, close the window.")
    kept = login.sign_in(url, file, chromium)

    if kept.lacks_sandbox:
        show(launch.NO_SANDBOX)
    held = (
        f"{format_count(len(kept.cookies), 'cookie')} and {format_count(kept.stored_values, 'stored value')}"
    )
    show(f"Wrote {file}, with {held} of {urls.host(url)}. Whoever has it is signed in as you.")
    browser = " --complete" if kept.stored_values else ""
    show(f"To save the site: sitecrawl save {shlex.quote(url)} --cookies {shlex.quote(str(file))}{browser}")
    return DONE
