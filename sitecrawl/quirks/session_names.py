"""The names that software gives to sessions, tokens and cache busters.

Each pattern is for one place, as the cost of a mistake differs. A name in an address only orders a
comparison, since `sid` may as well be the id of a story. Where a name may hide a secret, doubt counts.
"""

import re

_SESSION = r"sess|sid$"
_TOKEN = r"token|csrf|xsrf"
_FORM_TOKEN = rf"{_TOKEN}|nonce|sectok|form_?key|(?<![a-z])sess|sess(?:ion|_?id|_?key)"
_CACHE_BUSTER = r"cb|nocache|rand|rnd"

# A parameter whose value may name nothing. It is matched as a whole.
SESSION_OR_CACHE_BUSTER = re.compile(
    r"\w*sess(?:ion)?_?id\w*|sid|oscsid|zenid|cfid|cftoken|dokuwiki"
    rf"|_|{_CACHE_BUSTER}|no_cache|cache_?bust(?:er)?|random",
    re.IGNORECASE,
)
# ASP.NET puts the session in a folder that begins like this.
SESSION_FOLDER = "(S("
# A parameter that a script adds to a file's address, only to defeat a cache. It is matched as a whole.
ADDED_BY_SCRIPTS = re.compile(rf"_|_?(?:{_CACHE_BUSTER}|cache|v|ver|version|t|ts|time|timestamp|rsc)")

# These are searched for in a name.
SESSION_COOKIE = re.compile(_SESSION, re.IGNORECASE)
SECRET_COOKIE_OR_HEADER = re.compile(
    rf"{_SESSION}|{_TOKEN}|auth|cookie|key|secret|remember|pass|login|logged", re.IGNORECASE
)
TOKEN_IN_A_LINK = re.compile(rf"{_FORM_TOKEN}|sesc|^(?:hash|sid|t?key)$", re.IGNORECASE)
TOKEN_IN_A_FORM = re.compile(rf"{_FORM_TOKEN}|^sid$|viewstate|validation", re.IGNORECASE)
