"""Taking a page's snapshot: HTML that shows it, and its hash routes, with no scripts."""

import html
import re

from sitecrawl.browser.explore import Explorer
from sitecrawl.browser.tabs import Tab, script
from sitecrawl.model.looks import Look


async def take(
    tab: Tab, explorer: Explorer, looks: bool = False, with_screenshot: bool = False
) -> tuple[str, Look | None]:
    """Return the snapshot of a page that has been loaded and, if it `looks`, what a reader sees there.

    A page that forwards its reader has no look.
    """
    navigations = tab.traffic.navigations
    forwards_to = navigations[-1] if navigations else None

    async def read() -> tuple[str, Look | None]:
        await explorer.scroll(tab)
        look = await tab.look(with_screenshot) if looks and not forwards_to else None
        return await _markup(tab, []), look

    # Late timers also bring pop-ups and expiries, so their result stands only if the page has gained.
    markup, look = await read()
    if await explorer.hurry(tab):
        markup, look = await read()

    routes = [(route, await _markup(tab, [])) async for route in explorer.hash_routes(tab)]
    if routes:
        markup = await _markup(tab, [("", markup), *routes])

    if forwards_to and not re.search(r"http-equiv=.refresh", markup, re.IGNORECASE):
        markup += f'<meta http-equiv="refresh" content="0;url={html.escape(forwards_to)}">'
    return markup, look


async def _markup(tab: Tab, routes: list[tuple[str, str]]) -> str:
    markup: str = await tab.evaluate(script("snapshot.js"), routes)
    return markup
