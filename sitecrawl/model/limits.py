"""Built-in limits, well above what real sites need. Past one, that URL alone is left out."""

MIB = 1024 * 1024

DOCUMENT_SIZE = 64 * MIB  # of a page, stylesheet, script or sitemap, since those are parsed in memory
DATA_SIZE = 8 * MIB  # of a JSON file that is searched for the names of other files
REFERENCES = 500_000  # in one document, each of which costs memory while it is read
ROBOTS_SIZE = 512 * 1024  # the rest is ignored; RFC 9309, 2.5 asks for 500 KiB at least
EXPANSION = 200  # times its compressed size that a body may grow to, once it is past DOCUMENT_SIZE
UNSTATED_SIZE = 2048 * MIB  # of a body with no Content-Length, unless max_size says otherwise
# A body with no Content-Length is a stream, not a file, if it is this slow after this many time-outs.
STREAM_RATE, STREAM_TIMEOUTS = 64 * 1024, 20
# Any body trickles, and is given up, if it averages fewer bytes a second than this over this many time-outs.
TRICKLE_RATE, TRICKLE_TIMEOUTS = 200, 4
HEAD_SIZE = 256 * 1024  # of an answer's headers, as in Chromium
URL_LENGTH = 8000  # what RFC 9110, 4.1 asks servers to accept
HOPS = 20  # redirects in a row, as in browsers
CLICKS = 20_000  # from the start, for a site that makes up new content without end
NESTED_FRAMES, NESTED_IMPORTS = 8, 100
