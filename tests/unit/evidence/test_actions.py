"""Which links a signed-in crawl takes to act, and which values it blanks."""

import random
from itertools import pairwise

import pytest

from sitecrawl.evidence import actions
from sitecrawl.parsing.document import Document
from sitecrawl.parsing.secrets import Secrets, StreamBlanker

SITE = "http://forum.test"
KEY = "k3Yq8Zr2LmN7vB5xT1cW9aHd"


@pytest.mark.parametrize(
    ("target", "acts"),
    [
        ("/topic/7/delete/", True),
        ("/post/7/edit", True),
        ("/index.php?do=unsubscribe&t=7", True),
        ("/posting.php?mode=reply&t=7", True),
        ("/mark/forums/", True),
        ("/post/2/delete.html", True),
        ("/vote?id=1&how=up", True),
        ("/watch?id=1", False),
        ("/user/settings/security", True),
        ("/notifications?q=unread", True),
        ("/account/keys", True),
        ("/topic/how-do-i-delete-my-account-7/", False),
        ("/search?q=delete", False),
        ("/docs/settings/", False),
        ("/wiki/Lock", False),
        ("/files/remove.pdf", False),
        ("/files/remove/photo.jpg", True),
        ("/ada/radio/raw/main/lock/photo.jpg", False),
        ("/docs/budget/delete", True),
        ("/tags/python/unsubscribe", True),
        ("/tags/delete", False),
        ("/tags/delete/tea", True),
        ("/help/tickets/printer/delete", True),
        ("/docs/7/delete/report.pdf", True),
        ("/reference/commands/delete", False),
        ("/members/mark/", False),
        ("/topic/7/.json", False),
        ("/?add-to-cart=12", True),
        ("/basket/empty", True),
        ("/todo/4/done", True),
        ("/vm/3/restart", True),
        ("/order/9/pay", True),
        ("/docs/start", False),
    ],
)
def test_an_address_that_acts(target, acts):
    assert actions.acts(SITE + target) is acts


@pytest.mark.parametrize(
    ("link", "acts"),
    [
        ('<a href="/x" data-method="delete">7</a>', True),
        ('<a href="/x" onclick="return confirm(1)">7</a>', True),
        ('<a href="/x?csrf=0a1b2c3d4e">7</a>', True),
        ('<a href="/x">Mark all as read</a>', True),
        ('<a href="/x">Beitrag löschen</a>', True),
        ('<a href="/x">削除</a>', True),
        ('<a href="/x?p=12">Add to basket</a>', True),
        ('<a href="/pay-scales">Pay</a>', False),
        ('<a href="/tree/smith/delete">Delete this person</a>', True),
        ('<a href="/tree/smith/delete"><i class=bin></i></a>', True),
        ('<a href="/reference/users/delete">Deleting a user</a>', False),
        ('<a href="/x">How do I delete my account?</a>', False),
        ('<a href="/x" data-method="get">7</a>', False),
        ('<a href="/x" data-method="delete">7</a><a href="/x">A topic</a>', False),
        ("".join(f'<a href="/{n}?sid={KEY}">A topic</a>' for n in "wxyz"), False),
    ],
)
def test_a_link_that_acts(link, acts):
    page = Document(link.encode(), SITE + "/", "text/html", "charset=utf-8")
    assert bool(actions.on_page(page).acting) is acts


@pytest.mark.parametrize(
    ("target", "text", "is_an_article"),
    [
        ("/blog/2020/update", "An update on the roof", True),
        ("/handbook/admin", "Running the office", True),
        ("/blog/2020/update", "Update", False),
        ("/blog/2020/update", "Update this post now", False),
        ("/blog/2020/delete", "A word on the roof", False),
        ("/user/settings", "Things about you", False),
    ],
)
def test_a_title_outweighs_a_word_that_may_be_a_noun(target, text, is_an_article):
    page = Document(f'<a href="{target}">{text}</a>'.encode(), SITE + "/", "text/html", "charset=utf-8")
    assert bool(actions.on_page(page).articles) is is_an_article


@pytest.mark.parametrize(
    ("first", "second", "are_alike"),
    [
        ("/job/7/frob", "/job/81/frob", True),
        ("/job/7/frob", "/job/7/show", False),
        ("/job?n=7&x=frob", "/job?n=8&x=frob", True),
        ("/job?n=7&x=frob", "/job?n=7&x=show", False),
        ("/job/printer/frob", "/job/kettle/frob", True),
    ],
)
def test_shapes_that_may_act(first, second, are_alike):
    shapes = {actions.shape_that_may_act(SITE + target) for target in (first, second)}
    assert None not in shapes and (len(shapes) == 1) is are_alike


@pytest.mark.parametrize("codec", ["utf-16-le", "utf-16-be"])
def test_a_secret_is_blanked_in_utf_16(codec):
    secrets = Secrets()
    secrets.add(KEY)
    assert secrets.blanked(f"<p>{KEY}</p>".encode(codec)).decode(codec) == f"<p>{'REDACTED' * 3}</p>"


@pytest.mark.parametrize("seed", range(20))
def test_a_secret_is_blanked_wherever_a_body_is_cut(seed):
    chance, secrets = random.Random(seed), Secrets()
    secrets.add(KEY)
    body = KEY.encode().join(b"." * chance.randrange(40) for _ in range(6))
    cuts = [0, *sorted(chance.sample(range(len(body)), 12)), len(body)]
    blanker = StreamBlanker(secrets)
    streamed = b"".join(blanker.feed(body[start:end]) for start, end in pairwise(cuts))
    assert streamed + blanker.rest() == body.replace(KEY.encode(), b"REDACTED" * 3)


@pytest.mark.parametrize(
    ("name", "stored", "value", "is_secret"),
    [
        ("token", "{}", "a1B2c3D4e5F6", True),
        ("x", "{}", KEY, True),
        ("auth", '{{"access": "{}"}}', "a1B2c3D4e5F6", True),
        ("auth", '{{"user": {{"id": "{}"}}}}', KEY, False),
        ("lastRead", "{}", "Regatta2024Results", False),
        ("lastPage", "/orders/{}", KEY, False),
    ],
)
def test_what_is_secret_in_local_storage(name, stored, value, is_secret):
    secrets = Secrets()
    secrets.add_stored(name, stored.format(value))
    assert (secrets.blanked_text(value) != value) is is_secret


def test_a_cookie_that_is_a_word_is_no_secret():
    secrets = Secrets()
    secrets.add_cookie("theme", "midnight-blue", is_private=True)
    secrets.add_cookie("last_seen", KEY, is_private=False)
    assert not secrets
