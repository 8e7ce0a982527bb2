"""Keeping track of what a spider has yielded."""

import copy

import pytest

from sitecrawl.items import Item
from sitecrawl.model.kinds import Kind
from sitecrawl.model.records import UrlRecord
from sitecrawl.spiders.handover import TICKET, Handover

URL = "http://site.test/"


@pytest.mark.parametrize("make_copy", [Item.copy, dict, copy.deepcopy])
def test_an_edited_copy_leads_back_to_its_item(make_copy):
    handover = Handover()
    item = Item(url=URL)
    arrived = make_copy(handover.add_item(item))
    arrived["url"] = "edited"

    assert handover.take_original(arrived) is item
    assert item == {"url": URL}
    assert arrived == {"url": "edited"}


def test_equal_items_are_told_apart():
    handover = Handover()
    first = Item(url=URL)
    second = Item(url=URL)
    first_copy = handover.add_item(first)
    second_copy = handover.add_item(second)

    assert handover.take_original(second_copy) is second
    assert handover.take_original(first_copy) is first


def test_only_the_first_of_two_copies_gets_the_item():
    handover = Handover()
    item = Item(url=URL)
    first = handover.add_item(item)
    second = first.copy()

    assert handover.take_original(first) is item
    assert handover.take_original(second) is None
    assert TICKET not in second


@pytest.mark.parametrize("arrived", [None, "text", {"url": URL}, {TICKET: 99}])
def test_what_another_component_made_has_no_original(arrived):
    handover = Handover()
    handover.add_item(Item(url=URL))
    assert handover.take_original(arrived) is None


def test_what_has_not_come_back_is_lost_once():
    handover = Handover()
    record = UrlRecord(URL, Kind.LINK, 0)
    handover.requests[URL] = record
    dropped = Item(url=URL + "dropped")
    handover.add_item(dropped)
    arrived = handover.add_item(Item(url=URL + "kept"))
    handover.take_original(arrived)

    assert handover.take_lost() == ([record], [dropped])
    assert handover.take_lost() == ([], [])
