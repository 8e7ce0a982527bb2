"""Which tokens an export blanks, and what it must leave."""

import pytest

from sitecrawl.parsing.tokens import Copy, without_tokens_in_code, without_tokens_in_page

KEY = "k3Yq8Zr2LmN7vB5xT1cW9aHd"
BLANK = "REDACTED" * 3
PUBLIC = Copy(of_a_member=False, hosts={"site.test"})
MEMBERS = Copy(of_a_member=True, hosts={"site.test"})


# In each page, GOES stands for the value where it must be blanked, and STAYS where it must not.
@pytest.mark.parametrize(
    ("copy", "page"),
    [
        (PUBLIC, "<input type=hidden name=_csrf value='GOES'><script>t='GOES'</script>"),
        (PUBLIC, "<input type=hidden name=report value=STAYS><a href=/report/STAYS>Read</a>"),
        (PUBLIC, '<script>config = {"csrfToken": "GOES"}</script>'),
        (PUBLIC, '<script>map({"accessToken": "STAYS"})</script>'),
        (MEMBERS, '<script>api({"accessToken": "GOES"})</script>'),
        (MEMBERS, "<input type=hidden name=x value=GOES>"),
        (MEMBERS, "<p>Order STAYS</p><input type=hidden name=order value=STAYS>"),
        (MEMBERS, "<p>Code STAYS</p><img alt='STAYS'><input type=hidden name=_token value=GOES>"),
        (MEMBERS, '<a href="/go?x=1&amp;csrf=GOES">Go</a>'),
        (MEMBERS, '<img src="https://cdn.test/a.png?token=STAYS">'),
        (MEMBERS._replace(ids={KEY}), "<input type=hidden name=x value=STAYS><a href=/r/STAYS>Read</a>"),
    ],
)
@pytest.mark.parametrize("codec", ["utf-8", "utf-16"])
def test_tokens_in_a_page(copy, page, codec):
    page = page.replace("STAYS", KEY)
    blanked = without_tokens_in_page(page.replace("GOES", KEY).encode(codec), copy)
    assert blanked.decode(codec) == page.replace("GOES", BLANK)


def test_a_token_in_json_goes_and_a_name_stays():
    code = f'{{"csrfToken": "{KEY}", "csrfHeader": "X-CSRFToken-Header"}}'
    assert without_tokens_in_code(code.encode(), PUBLIC).decode() == code.replace(KEY, BLANK)
