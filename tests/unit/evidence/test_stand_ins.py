import pytest

from sitecrawl.evidence import stand_ins
from tests.support.documents import HOME, document
from tests.support.sprawl import links, prose

FASTLY = "<script src=/_fs-ch-1T1w/assets/script.js></script>"
PASSWORD = "<form method=post><input name=u><input type=password></form>"


@pytest.mark.parametrize(
    ("markup", "name"),
    [
        (f"<title>Client Challenge</title>{FASTLY}<p>A part of this site could not load.", "Fastly"),
        (FASTLY, "Fastly"),
        (f"<title>Bakery</title>{FASTLY}<p>Fresh bread daily.", None),
        ("<link rel=stylesheet href=/_sec/cp_challenge/sec-4-5.css><p>Seven to five.", None),
        ("<script src=//js.captcha-delivery.com/tags.js></script><p>Seven to five.", None),
        ("<script>window._cf_chl_opt={}</script><p>Wait", "Cloudflare"),
        ("<p>Cloudflare sets <code>_cf_chl_opt</code>.", None),
        ("<title>Just a moment...</title><script>go()</script>", "a filter"),
        ("<title>Checking your browser</title><h1>Checking your browser</h1>Please wait", "a filter"),
        ("<title>Just a Moment</title><p>The kettle sings.", None),
        ("<title>Just a Moment</title><img src=/photo.jpg>", None),
        (
            '<title>Oh noes!</title><script id="anubis_version" type="application/json">"v1"</script>',
            "Anubis",
        ),
        ("<script>xhr.open('POST', '/_sec/verify?provider=interstitial')</script>", "Akamai"),
        ("<title>Just a Moment</title><script>var a</script>A poem", None),
        ("<title>On anubis_version</title><code>&lt;script id=anubis_version></code><script></script>", None),
    ],
)
def test_bot_filters(markup, name):
    assert stand_ins.bot_filter_name({}, document(markup)) == name


@pytest.mark.parametrize(
    ("target", "markup", "expected"),
    [
        ("/login?next=/members/", prose(1, 300) + PASSWORD, True),
        ("/users/sign_in", "<form method=post><input name=mail></form>", True),
        ("/gate", PASSWORD, True),
        ("/home", prose(1, 300) + PASSWORD, False),
        ("/home", links(*range(9)) + PASSWORD, False),
        ("/docs/login", prose(1), False),
    ],
)
def test_sign_in_forms(target, markup, expected):
    assert stand_ins.is_sign_in_form(document(markup, target)) is expected


@pytest.mark.parametrize(
    ("target", "made_up"),
    [
        ("/blog/tea.html", "/blog/sitecrawl-no-such-page.html"),
        ("/blog/tea/", "/blog/sitecrawl-no-such-page/"),
        ("/t/41/tea", "/t/987654321/sitecrawl-no-such-page"),
        ("/view.php?id=7&x=1", "/view.php?id=sitecrawl-no-such-page"),
    ],
)
def test_made_up_addresses(target, made_up):
    assert stand_ins.made_up_like(HOME + target) == HOME + made_up


@pytest.mark.parametrize(
    ("markup", "says", "repeats"),
    [
        ("<h1>Not found</h1><p>Sorry, we have no tea here.", True, True),
        (f"<h1>Not found</h1>{prose('a poem')}", True, False),
        (f"<h1>Tea</h1>{prose('tea')}", False, False),
    ],
)
def test_soft_404s(markup, says, repeats):
    page = document(markup, "/tea")
    made_up = document("<h1>Not found</h1><p>Sorry, we have no xyz here.", "/xyz")
    is_the_same = stand_ins.PageWords.of(page).repeats(stand_ins.PageWords.of(made_up))
    assert (stand_ins.says_not_found(page), is_the_same) == (says, repeats)
