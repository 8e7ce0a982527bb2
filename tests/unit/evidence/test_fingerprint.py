import pytest

from sitecrawl.evidence import fingerprint as rules
from sitecrawl.evidence.fingerprint import Fingerprint
from sitecrawl.model import media
from sitecrawl.model.messages import Body
from sitecrawl.parsing.document import Document
from tests.support.documents import HOME, fingerprint


def test_phrases_are_cut_at_links_and_hidden_text_is_none():
    page = fingerprint("<title>Tea</title><p>See <a href=/a>green</a> too<p hidden>no<script>no()</script>")
    assert (page.phrases, page.lines) == (["Tea", "See", "green", "too"], ["See green too"])


def test_a_tracking_pixel_is_no_picture():
    page = fingerprint("<img src=a.png><img src=b.gif width=1 height=1><img src=c.png style='display:none'>")
    assert page.pictures == [HOME + "/a.png"]


@pytest.mark.parametrize(
    ("target", "text", "plain"),
    [
        ("/search?q=red+tea", "No match for red tea", "no match for"),
        ("/day/2024-05-01", "Wednesday, 1 May 2024: no events", "no events"),
        ("/a", "Nothing of its address", "Nothing of its address"),
    ],
)
def test_what_a_page_repeats_of_its_address_is_taken_out(target, text, plain):
    assert fingerprint("<a href=/day/2024-05-02>on</a>", target).without_echo(text) == plain


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("Made in 12 ms", "Made in 7 ms", True),
        ("Seen 41 times at 12:01", "Seen 42 times at 12:07", True),
        ("12 euros, seen 41 times", "14 euros, seen 42 times", False),
        ("Seen 41 times", "Sold 41 times", False),
    ],
)
def test_ticking(before, after, expected):
    assert rules.has_ticked(before, after) is expected


@pytest.mark.parametrize(
    ("after", "forms"),
    [(["Tea", "8 views"], ["# views"]), (["Tea", "6 views"], []), (["Coffee", "8 views"], [])],
)
def test_risen_numbers(after, forms):
    assert rules.risen(["Tea", "7 views"], after) == forms


@pytest.mark.parametrize(
    ("first", "second", "media_type", "is_new"),
    [
        (b"a,1\nb,2", b"b,2\na,1", "text/csv", False),
        (b"a,1\nb,2", b"a,1\nc,3", "text/csv", True),
        (b"%PDF-1", b"%PDF-2", "application/pdf", True),
        (b"x", b"BEGIN:VCALENDAR\nEND:VCALENDAR", "text/calendar", False),
    ],
)
def test_files(first, second, media_type, is_new):
    old, new = (rules.parts_of_file(Body(data), HOME + "/f?x=y", media_type) for data in (first, second))
    assert bool(new - old) is is_new


def twice(template):
    return [template.replace("@", stamp).encode() for stamp in ("1700000001", "1700000002")]


def seen(body):
    page = Fingerprint(Document(body, "http://site.test/", media.HTML))
    return page.title, page.lines, page.pictures


@pytest.mark.parametrize(
    "template",
    [
        "a<!-- built at @ -->b",
        "<INPUT value=@ TYPE=Hidden>",
        '<meta name="csrf-token" content="@">',
        '<script nonce="@" src="a.js"></script>',
        '<script>c={"wgRequestId":"ab@","wgBackendResponseTime":@}</script>',
        '<script>mw.config.set({"wgPageParseReport":{"a":{"cputime":"@"}}});</script>',
        '<a href="?do=logout&amp;sectok=@">Log out</a>',
        '<img src="/lib/exe/taskrunner.php?id=start&amp;@" width="2" height="1" alt="" />',
        '<div class="trace"><span class="bchead">Trace:</span> <bdi><a href="/@">@</a></bdi></div>',
    ],
)
def test_noise_is_not_seen(template):
    one, other = twice(template)
    assert seen(one) == seen(other)


@pytest.mark.parametrize(
    ("template", "shows"),
    [
        ("<p>nonce=@", True),
        ("<title>@</title>", True),
        ("<textarea><!-- @ --></textarea>", True),
        ('<div class="trace">Line @</div>', True),
        ("<img src=/@.png>", True),
        ('<p title="<!--">@<p title="-->">', True),
        ("<script>a = '<!--'</script>@<!-- -->", True),
        ("<img src=/a.png?v=@ width=100 height=1>", True),
        ("<a href=/page?id=@>link</a>", False),
        ("<link rel=stylesheet href=a.css?v=@>", False),
        ("<!--[if IE]><script src=a.js?v=@></script><![endif]-->", False),
        ("<script>price = @</script>", False),
        ("<input value=@>", False),
    ],
)
def test_only_what_shows_is_seen(template, shows):
    one, other = twice(template)
    assert (seen(one) != seen(other)) == shows


@pytest.mark.parametrize(
    ("line", "is_kept"),
    [
        ("Posted {} days ago by Ann", False),
        ("Orders placed {} days ago cannot be refunded", True),
        ("Objects that nothing refers to are pruned after a while, and the default is {} days ago.", True),
    ],
)
def test_an_age_is_kept_in_a_sentence_and_not_in_a_byline(line, is_kept):
    before = rules.without_ages(line.format(30))
    after = rules.without_ages(line.format(7))
    assert (before != after) is is_kept
