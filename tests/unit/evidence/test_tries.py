import pytest

from sitecrawl.evidence import tries
from tests.support.documents import HOME


@pytest.mark.parametrize(
    ("target", "name", "number", "reason"),
    [
        ("/calendar/2024-05-01", "/calendar/*", 250, "trap"),
        ("/list.php?page=7", "/list.php?page=*, numbered", 1000, "trap"),
        ("/cal.php?y=2024&m=5", "/cal.php?m=*&y=*", 250, "trap"),
        ("/shop.php?colour=red&page=3", "/shop.php?colour=*&page=*", 250, "trap"),
        ("/shop.php?colour=red&size=m", "/shop.php?*", 60, "combinations"),
        ("/shop.php?size=m&fit=slim&brand=x", "/shop.php?*", 60, "combinations"),
        ("/i.php?action=map&x=a&y=b", "/i.php?*&action=map", 60, "combinations"),
        ("/w.php?page=Tea&do=edit", "/w.php?*&do=edit", 16, "junk"),
        ("/up/down/up/down/", "/up/*, inside itself", 16, "trap"),
    ],
)
def test_shapes(target, name, number, reason):
    shape = tries.shape_of(HOME + target)
    assert (shape.name, shape.tries, shape.reason.code) == (name, number, reason)


def test_empty_pages_use_up_the_tries_of_their_own_shape_and_content_refills_them():
    account = tries.Tries()
    calendar, other = account.shape(HOME + "/calendar/2024-05"), account.shape(HOME + "/news/1")
    for _ in range(calendar.tries):
        assert account.are_left(calendar)
        account.use(calendar)
    assert (account.are_left(calendar), account.are_left(other)) == (False, True)

    account.refill(calendar)
    assert account.are_left(calendar)


def test_a_site_that_makes_up_shapes_runs_out_too():
    account = tries.Tries()
    names = ("".join(chr(ord("a") + int(digit)) for digit in str(n)) for n in range(5000))
    shapes = (account.shape(f"{HOME}/?{name}=1") for name in names)
    tried = [account.use(shape) for shape in shapes if account.are_left(shape)]
    assert len(tried) == 500 + tries.TRIES
