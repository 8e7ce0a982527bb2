"""The links between the files of a folder."""

import random
from pathlib import Path
from urllib.parse import quote, unquote, urljoin

import pytest

from sitecrawl.model import media
from sitecrawl.model.captures import Capture
from sitecrawl.model.messages import Body
from sitecrawl.parsing.document import Document
from sitecrawl.storage.layout import Layout
from sitecrawl.storage.site import Store
from sitecrawl.views.folder.writer import Folder
from tests.support.awkward_urls import awkward_urls


@pytest.mark.parametrize("seed", range(4))
def test_links_lead_to_their_files(seed, tmp_path):
    every = list(awkward_urls(random.Random(seed), 40))
    markup = "".join(f'<a href="{url.replace("https://x.test", "/.")}#f">' for url in every)
    with Store(Layout(tmp_path, "x.test")) as store:
        run, body = store.manifest.begin_run(every[0]), Body(markup.encode())
        store.manifest.set_facts(run, rewrite=True)
        for url in every[:30]:
            store.add(
                Capture(url, run, 0, 200, media_type=media.HTML, size=body.size, sha256=body.sha256), body
            )
        store.add(Capture(every[30], run, 0, 301, location=every[0] + "#added"))
        Folder(store).update()
        paths = [store.manifest.path(url) for url in every[:30]]
    # Seen from the disk, each file is at its own path, and the rest of the web is where it was.
    here = "http://disk.test/site/"
    for path in paths:
        own, content = here + quote(path, "/@=+"), Path(store.layout.at(path)).read_bytes()
        written = [r.written for r in Document(content, own, media.HTML, own_anchors=True).references]
        assert [unquote(urljoin(own, href)) for href in written[:30]] == [f"{here}{one}#f" for one in paths]
        assert unquote(urljoin(own, written[30])) == f"{here}{paths[0]}#added"
        assert written[31:] == [url + "#f" for url in every[31:]]
