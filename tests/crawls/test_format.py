"""A copy in each released format still opens, whole."""

import shutil
from pathlib import Path

import pytest

import sitecrawl
from sitecrawl.mirror.verify import verify
from sitecrawl.storage.layout import sites
from sitecrawl.storage.manifest import VERSION
from tests.support.loopback import GIF, Served, a, redirect
from tests.support.running import contents

# Each zip is the `out` folder after saving this site, with max_depth=1, through a proxy on loopback.
START = "http://example.test/"
PAGES = {
    START: a("/old", "/list?p=2", "/404", "https://o.test/") + "<link rel=stylesheet href=/s.css>",
    START + "old": redirect("/docs/men%C3%BC#part"),
    START + "docs/men%C3%BC": Served(f"菜单{a('/deep')}".encode("gbk"), type="text/html; charset=gbk"),
    START + "list?p=2": a("/"),
    START + "s.css": "p{background:url(/i.gif)}",
    START + "i.gif": GIF,
    START + "deep": "deep",
}


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_it_verifies_refreshes_and_grows(version, site, out, names, monkeypatch):
    shutil.unpack_archive(Path(__file__).parents[1] / "data" / f"format-{version}.zip", out)
    before, findings = contents(out), verify(sites(out)[0])
    assert (findings.files, findings.damage) == (5, [])
    site.update(PAGES)
    site.etags = True
    monkeypatch.setenv("http_proxy", site.url)
    assert sitecrawl.save(START, out=out, max_depth=1).counts["unchanged"] == 5
    assert (site.bodies_sent, contents(out)) == ([], before)
    sitecrawl.save(START, out=out)
    assert b'href="../deep.html"' in contents(out)["docs/menü.html"] and verify(sites(out)[0]).damage == []
