import pytest

from sitecrawl.evidence import shapes
from tests.support.documents import HOME


@pytest.mark.parametrize(
    ("target", "area", "fine"),
    [
        ("/", "/", "/"),
        ("/wiki/Tea/Green/history", "/wiki/*/history", "/wiki/Tea/*/history"),
        ("/ada/issues/7?tab=files&n=2", "/ada/*", "/ada/issues/*?n=*&tab=files"),
        ("/w/index.php/Tea?x=1", "/w/index.php/*", "/w/index.php/*?x=*"),
        ("/2020/04/tea", "/*", "/*"),
    ],
)
def test_shapes(target, area, fine):
    assert (shapes.area(HOME + target), shapes.of(HOME + target)) == (area, fine)


@pytest.mark.parametrize(
    ("test", "true", "false"),
    [
        (shapes.is_mix, "/?a=x&b=y /?a=1&b=y", "/?a=x /?a=x&page=2 /?y=2020&m=4 /?action=list&y=2020&m=4"),
        (shapes.names_an_action, "/wiki/Tea/edit /?do=login /l?sort=name", "/edit /wiki/Editing /?q=tea"),
        (shapes.repeats_itself, "/a/b/a/b/ /in?to=%2Fin%3Fto%3D%2Fin", "/a/a /1/1/1/1"),
        (shapes.has_only_an_id, "/item.php?id=7", "/item.php?id=a /item.php?id=7&a=1 /blog/tea?reply=7"),
        (shapes.is_dated, "/2020/04/ /?month=4 /calendar", "/item/2020 /?id=4"),
    ],
)
def test_what_an_address_says(test, true, false):
    assert [target for target in f"{true} {false}".split() if test(HOME + target)] == true.split()


@pytest.mark.parametrize(
    ("target", "page", "expected"),
    [
        ("/trees.json?kind=oak", "/trees?kind=oak", True),
        ("/trees?kind=oak&format=csv", "/trees?kind=oak", True),
        ("/trees.json?kind=ash", "/trees?kind=oak", False),
        ("/file.php?id=5", "/get.php?id=5", False),
        ("/trees.json", "/trees", False),
    ],
)
def test_exports(target, page, expected):
    assert shapes.is_export_of(HOME + target, HOME + page) is expected


def test_an_address_may_vary_those_with_fewer_parameters_but_never_another_page_of_a_list():
    varied = shapes.with_fewer_parameters(HOME + "/l?a=1&page=2&b=2")
    assert [url.removeprefix(HOME) for url in varied] == ["/l?a=1&page=2", "/l?page=2&b=2", "/l?page=2"]
