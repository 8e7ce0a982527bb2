"""The parts of a film, from a DASH manifest."""

import pytest

from sitecrawl.parsing import dash
from tests.support.documents import HOME


def manifest(adaptation, film='mediaPresentationDuration="PT0H0M9.5S"'):
    period = f"<Period><AdaptationSet>{adaptation}</AdaptationSet></Period>"
    return f'<MPD xmlns="urn:mpeg:dash:schema:mpd:2011" {film}>{period}</MPD>'.encode()


NUMBERED = '<SegmentTemplate media="$RepresentationID$-$Number%02d$" initialization="i" duration="4"/>'
QUALITY = '<Representation id="hd" bandwidth="900"/>'


def timed(entries):
    timeline = f"<SegmentTimeline>{entries}</SegmentTimeline>"
    return f'<SegmentTemplate media="$Bandwidth$/$Time$" timescale="10">{timeline}</SegmentTemplate>{QUALITY}'


@pytest.mark.parametrize(
    ("adaptation", "parts"),
    [
        ("<BaseURL>hd/</BaseURL><Representation><BaseURL>a.mp4</BaseURL></Representation>", "hd/a.mp4"),
        (NUMBERED + QUALITY, "i hd-01 hd-02 hd-03"),
        (timed('<S t="5" d="20" r="1"/><S d="7"/>'), "900/5 900/25 900/45"),
        (timed('<S d="40" r="-1"/>'), "900/0 900/40 900/80"),
        (
            '<Representation><SegmentList><Initialization sourceURL="i"/><SegmentURL media="a"/>'
            "</SegmentList></Representation>",
            "i a",
        ),
    ],
)
def test_the_parts_of_a_dash_film(adaptation, parts):
    assert dash.parts(manifest(adaptation), HOME + "/v/film.mpd") == [
        f"{HOME}/v/{part}" for part in parts.split()
    ]


@pytest.mark.parametrize(
    "body",
    [
        manifest(NUMBERED + QUALITY, film='type="dynamic"'),
        manifest(NUMBERED + QUALITY, film=""),
        manifest(NUMBERED.replace('"4"', '"0"') + QUALITY),
        manifest(NUMBERED.replace("Number", "Unknown") + QUALITY),
        manifest(QUALITY),
        b"<MPD",
    ],
)
def test_a_dash_film_whose_parts_cannot_be_told(body):
    with pytest.raises(dash.UnlistedParts):
        dash.parts(body, HOME + "/film.mpd")
