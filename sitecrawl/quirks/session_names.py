"""The names that software gives to a session id or a cache buster in an address.

A name only orders a comparison. `sid` may as well be the id of a story.
"""

import re

SESSION_OR_CACHE_BUSTER = re.compile(
    r"\w*sess(?:ion)?_?id\w*|sid|oscsid|zenid|cfid|cftoken|dokuwiki"
    r"|_|no_?cache|cache_?bust(?:er)?|cb|rand(?:om)?|rnd",
    re.IGNORECASE,
)
# ASP.NET puts the session in a folder that begins like this.
SESSION_FOLDER = "(S("
