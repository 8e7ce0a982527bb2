"""The table of server software: how each is known, and which of its addresses are tools."""

import pytest

from sitecrawl.quirks import software

HOME = "http://site.test"
SEARCH = '<form action=/w/index.php id="searchform"><input type="hidden" name="title" value="{}"></form>'
INPUT_BOX = '<form name=createbox><input type=hidden name="title" value="Help:"></form>'
PAGES = {
    "DokuWiki": ("/w/doku.php?id=tea", "/w/lib/exe/css.php?t=a"),
    "MediaWiki": ("/wiki/Tea", "/w/load.php?lang=en&modules=site"),
    "WordPress": ("/blog/2024/tea/", "/blog/wp-includes/css/a.css"),
    "phpBB": ("/f/viewtopic.php?t=1", "/f/styles/prosilver/theme/stylesheet.css?assets_version=2"),
    "Gitea or Forgejo": ("/ada/radio", "/assets/css/theme-forgejo-auto.css?v=15"),
}


def is_tool(name, target, markup=""):
    page, asset = (HOME + path for path in PAGES[name])
    product, root = software.recognise(page, [asset], None, {})
    assert product.name == name
    installation = software.Installation(product, root, markup)
    return bool(installation.tool(HOME + target, page) or installation.original(HOME + target, page))


@pytest.mark.parametrize(
    ("name", "tools", "content"),
    [
        (
            "DokuWiki",
            "/w/doku.php?id=a&do=edit /w/a?rev=1700000000 /w/_export/raw/a",
            "/w/doku.php?id=a /w/doku.php?do=export_code&id=a /shop?do=edit /w/shop/cart?do=edit "
            "/w/talks?at=5 "
            "/w/doku.php?id=a&do=editorial /w/doku.php?id=a&do=export_pdf /w/_media/a.pdf?rev=1700000000",
        ),
        (
            "MediaWiki",
            "/wiki/Special:Random /w/index.php?title=A&action=edit /wiki/Tea?oldid=5 "
            "/w/index.php?title=A&printable=yes /wiki/Special:WhatLinksHere/File:A.png",
            "/wiki/Special:MyLanguage/A /wiki/Special:Redirect/file/A.png /wiki/Help:Install "
            "/cart?action=add /w/shop.php?title=A&action=buy /wiki/Offers/Special:Tea "
            "/w/index.php?action=download",
        ),
        (
            "WordPress",
            "/blog/wp-login.php /blog/2024/tea/?replytocom=5 /blog/2024/tea/feed/ /blog/2024/tea/embed/",
            "/blog/feed/ /blog/docs/embed/ /blog/album?share=summer /wp-admin/ /blog/?p=5 "
            "/blog/wp-admin/admin-ajax.php?action=get&id=4 /blog/wp-admin/admin-post.php?action=get "
            "/blog/wp-json/files/v1/download/7",
        ),
        (
            "phpBB",
            "/f/posting.php?mode=quote&p=1 /f/viewtopic.php?t=1&hilit=a",
            "/f/viewtopic.php?p=5 /search.php /f/ucp.php?mode=privacy /f/app.php/gallery?view=print",
        ),
        (
            "Gitea or Forgejo",
            "/ada/radio/blame/branch/main/a.py /ada/radio/_edit/main/a.py /ada/radio/issues?labels=3 "
            "/ada/radio/src/commit/abc/a.py /ada/radio/compare/a...b /user/login?redirect_to=%2f",
            "/ada/radio/issues?q=&type=all&sort=&state=closed&labels=&milestone=0&assignee=0&poster=0 "
            "/explore/repos?page=2&sort=recentupdate /ada/radio/src/branch/main/blame/graph "
            "/ada/radio/commit/abc "
            "/ada/radio/releases/download/v1/a.zip /ada/radio/wiki/?action=_pages /ada/compare "
            "/ada/radio/raw/tag/v1/manual.pdf /ada/radio/wiki/Style?style=split",
        ),
    ],
)
def test_tools_and_content(name, tools, content):
    assert [target for target in tools.split() if not is_tool(name, target)] == []
    assert [target for target in content.split() if is_tool(name, target)] == []


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("/wiki/Spezial:Zufall", True),
        ("/wiki/Spezial:Linkliste/Tea", True),
        ("/wiki/Spezial:Meine_Sprache/Kaffee", False),
        ("/wiki/Help:Install", False),
    ],
)
def test_the_special_namespace_is_that_of_the_search_form(target, expected):
    assert is_tool("MediaWiki", target, INPUT_BOX + SEARCH.format("Spezial:Suche")) is expected


def test_an_index_goes_on_through_its_pages_and_namespaces_only():
    product, root = software.recognise(HOME + "/", [HOME + PAGES["MediaWiki"][1]], None, {})
    wiki, index = (
        software.Installation(product, root, ""),
        HOME + "/w/index.php?title=Special:AllPages&from=B",
    )
    assert wiki.continues_index(index) and not wiki.continues_index(
        index + "&mobileaction=toggle_view_mobile"
    )
    menu = (
        "<select name='namespace'><option value='0'>Main<option value='3000'>Recipe</select><option value=7>"
    )
    assert [link.url.rpartition("=")[2] for link in wiki.further_indexes(menu)] == ["0", "3000"]


@pytest.mark.parametrize(
    ("assets", "title", "meta", "name"),
    [
        ([], "Index of /pub", {}, "File listing"),
        ([], "About", {"generator": "Drupal 10 (https://www.drupal.org)"}, "Drupal"),
        ([], "On /wp-includes/ and lib/exe/css.php", {"description": "WordPress 6"}, None),
        (["http://other.test/wp-includes/a.css"], "About", {}, None),
    ],
)
def test_software_is_known_by_markup_only(assets, title, meta, name):
    found = software.recognise(HOME + "/", assets, title, meta)
    assert (found and found[0].name) == name


def test_drupals_forms_are_whole_parts_of_a_path():
    installation = software.Installation(
        *software.recognise(HOME + "/", [], None, {"generator": "Drupal 10"}), ""
    )
    forms = ["/user/login?destination=/a", "/de/user/password", "/?q=node/7/edit", "/comment/reply/node/7"]
    content = ["/help/user/password-policy", "/the-end-user/register", "/node/7/edit-notes"]
    content += ["/docs/api/user/login", "/user/login/help", "/docs/comment/reply"]
    assert [target for target in forms + content if installation.tool(HOME + target, HOME + "/")] == forms


@pytest.mark.parametrize(
    ("target", "original"),
    [("/a/?C=M;O=D", "/a/"), ("/a/?C=M&O=D&x=1", "/a/?x=1"), ("/a/", None), ("/search.cgi?F=1", None)],
)
def test_the_sort_orders_of_a_file_listing_repeat_it(target, original):
    listing = software.Installation(*software.recognise(HOME + "/", [], "Index of /", {}), "")
    assert listing.original(HOME + target, HOME + "/") == (original and HOME + original)
