"""Built-in limits, well above what real sites need. Past one, that URL alone is left out."""

MIB = 1024 * 1024

# Bytes of a page, stylesheet, script or sitemap, since those are parsed in memory.
DOCUMENT_SIZE = 64 * MIB
# Bytes of a JSON file that is searched for the names of other files.
DATA_SIZE = 8 * MIB
# References in one document, each of which costs memory while it is read.
REFERENCES = 500_000
# Bytes of robots.txt that are read. RFC 9309, 2.5 asks for 500 KiB at least.
ROBOTS_SIZE = 512 * 1024
# How many times its compressed size a body may grow to, once it is past DOCUMENT_SIZE.
EXPANSION = 200
# Bytes of a body with no Content-Length, unless max_size says otherwise.
UNSTATED_SIZE = 2048 * MIB

# A body with no Content-Length is a stream, not a file, if it is still slow after a long time.
# Slow is fewer bytes a second than this.
STREAM_RATE = 64 * 1024
# A long time is this many time-outs.
STREAM_TIMEOUTS = 20

# Any body trickles, and is given up, if it averages fewer bytes a second than this.
TRICKLE_RATE = 200
# The time-outs over which that average is taken.
TRICKLE_TIMEOUTS = 4

# Bytes of an answer's headers, as in Chromium.
HEAD_SIZE = 256 * 1024
# Characters of a URL. RFC 9110, 4.1 asks servers to accept this many.
URL_LENGTH = 8000
# Redirects in a row, as in browsers.
HOPS = 20
# Clicks from the start, for a site that makes up new content without end.
CLICKS = 20_000
# Levels of frames inside frames.
NESTED_FRAMES = 8
# Levels of other files that load each other, as stylesheets and modules do.
NESTED_IMPORTS = 100


def most_unpacked(packed_size: int) -> int:
    """Return the bytes that compressed data of some size may unpack to."""
    return max(DOCUMENT_SIZE, EXPANSION * packed_size)
