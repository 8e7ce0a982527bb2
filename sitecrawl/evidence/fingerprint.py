"""What a reader gets from a page. Every comparison of two pages goes by this.

The hashes are stored in manifests. A change to what is hashed makes saved pages look changed.
"""

import operator
import re
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import islice, zip_longest
from urllib.parse import unquote, unquote_plus

from sitecrawl.evidence import shapes
from sitecrawl.model import media, urls
from sitecrawl.model.kinds import LINK, Kind
from sitecrawl.model.messages import Body
from sitecrawl.model.urls import Url
from sitecrawl.parsing import page_text
from sitecrawl.parsing.document import Document
from sitecrawl.parsing.page_text import LINK_EDGE
from sitecrawl.parsing.tags import Tag
from sitecrawl.quirks import software

# A line of text, a picture, a link or a piece of a script's data, as a hash that is the same in every run.
# The upper half is that of its form: what is left of it without its numbers and random tokens.
PartHash = int
_Simplifier = Callable[["Fingerprint", str], str]

# The parts of a page.

_TRAIL = re.compile("|".join(product.trail for product in software.SOFTWARE if product.trail))
_IMAGE = re.compile(
    r"<!--.*?(?:-->|\Z)|<(script|textarea)\b.*?(?:</\1|\Z)"  # no markup, so it is passed over
    r"|(?P<tag><img\s[^<>]*+>)",
    re.DOTALL | re.IGNORECASE,
)
_PIXEL_SIDE = re.compile(r"\s*[012](?:px)?\s*")
_HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_SHOWN = {Kind.ASSET, Kind.FRAME, Kind.SCRIPT, Kind.MODULE, Kind.GUESS}
# Code is cut after each statement, and before each key of an object.
_STATEMENT_END = re.compile(r"""[;\n{}]|,(?=\s*["']?\w+["']?:)""")
_LINES_OF_TEXT = re.compile(r"^text/|(?:rss|atom)\+xml$")
_CALENDAR_ENTRY = re.compile(rb"BEGIN:V(?:EVENT|TODO|JOURNAL)")
# Characters of code, or bytes of a file, that are compared piece by piece.
_MOST_CODE = 100_000
# Characters of the longest text whose hash is cached.
_LONGEST_CACHED = 500

# Words.

# Chinese, Japanese and Thai put no spaces between words, so each of their characters counts as one.
_UNSPACED = "\u3040-\u9fff\u0e00-\u0e7f"
# A number, one such character, or a run of letters.
_WORD = re.compile(rf"\d+(?:[.,]\d+)*|[{_UNSPACED}]|[^\W\d_{_UNSPACED}]+")
# The same, but letters and digits stay together.
_TOKEN = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+(?:[.,]\d+)*")

# Numbers and other values.

_RANDOM_TOKEN = r"[A-Za-z0-9_+=-]{16,}"
_VALUE = re.compile(rf"{_RANDOM_TOKEN}|[A-Za-z]{{0,15}}+\d[A-Za-z0-9]*")  # or any word with a digit
_LONG_VALUE = re.compile(r"[A-Za-z0-9]{16,}|\d{8,}")
_NUMBER = re.compile(r"\d+")
_COUNTED = re.compile(r"(?<![\d.])\d{1,12}(?![\d.])")  # a whole number, and no part of a version
_ANY_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_COUNT = re.compile(r"\d{1,6}|\d{1,3}(?:,\d{3})+")
_RANGE = re.compile(r"\d+ ?(?:[-\u2013]|to|bis|[aà]l?) ?\d+ (?:of|von|sur|d[ei]|van) \d+")  # 21 to 40 of 57

# Dates and times.

_AGE = re.compile(
    r"\b(?:\d+|an?|one) (?:second|minute|hour|day|week|month)s? ago\b"
    r"|^\d+ years? ago$"
    # German, French, Spanish and Portuguese.
    r"|\b(?:vor|il y a|hace|há) \d+ (?:se[ckgm]|min|stund|heur|hora|tag|jour|d[ií]a|woch|mo[ni]|m[eê]s)\w*"
)
# After an age, a word in lower case that is not a byline's "by" or "in".
_SENTENCE_GOES_ON = re.compile(r",? (?!(?:by|in|on|at|from|via|von|par|dans|por|en|em)\b)[a-z]{2}")
# Words of the longest line that may be a byline.
_LONGEST_BYLINE = 12

# How the names of the months begin, in several European languages.
_MONTH_BEGINNINGS = (
    "jan|jän|ene|gen|feb|fév|fev|mar|mär|mrt|apr|abr|avr|ma[iyg]|mei|ju[nli]|giu|lug|aug|aoû|ago|se[pt]"
    "|o[ckut]t|nov|d[eéi][cz]"
)
_MONTH = rf"\b(?:{_MONTH_BEGINNINGS})[^\W\d]{{0,7}}\.?"
_OPTIONAL_DAY = r"(?:\b\d\d?(?:st|nd|rd|th|\.)?,? (?:de |of )?)?"
_OPTIONAL_WEEKDAY = (
    r"(?:\b(?:(?:mon|tues?|wed(?:nes)?|thur?s?|fri|sat(?:ur)?|sun)(?:day)?"
    r"|\w{3,7}(?:tag|dag|di|dì|-feira)"  # most days of other languages, by their endings
    r"|mittwoch|dimanche|lunes|martes|miércoles|jueves|viernes|s[aá]ba[dt]o|dom(?:ingo|enica))[.,]? )?"
)
_DATE = re.compile(
    rf"{_OPTIONAL_WEEKDAY}{_OPTIONAL_DAY}{_MONTH} (?:de )?{_OPTIONAL_DAY}\d{{4}}\b"  # Friday, 3 May 2024
    r"|\b\d{4}(?:[-/]\d\d?){1,2}\b"  # 2024-05-03
    r"|\b(?:\d\d?[./]){2}\d{4}\b"  # 3.5.2024
    r"|\d{4}年(?:\d\d?月)?(?:\d\d?日)?",
    re.IGNORECASE,
)
_YEAR = re.compile(r"\d{4}")  # every date has one, and it is far quicker to look for
_TIMING = re.compile(r"\d+(?:[.,]\d+)? ?(?:[mµ]?s|secs?|seconds)\b")
_TIME_OF_DAY = r"\d\d?(?::\d\d){1,2}(?:\.\d+)?"
_MOMENT = re.compile(rf"{_DATE.pattern}|{_TIMING.pattern}|{_TIME_OF_DAY}|{_RANDOM_TOKEN}", re.IGNORECASE)
# A calendar offers these years around its own.
_NEAR_YEARS = range(-12, 13)
# Dates at the top of a page that are taken for its own.
_OWN_DATES = 3


def part_of(text: str) -> PartHash:
    return _cached_hash(text) if len(text) <= _LONGEST_CACHED else _hash(text)


def _hash(text: str) -> PartHash:
    form_hash = zlib.crc32(form_of_text(text).encode("utf-8", "replace"))
    text_hash = zlib.crc32(text.encode("utf-8", "replace"))
    return form_hash << 32 | text_hash


_cached_hash = lru_cache(maxsize=2000)(_hash)  # the pages of a site share many lines


def form_of_text(text: str) -> str:
    """Return a text or an address with "#" in place of its numbers, ages and random tokens."""
    if not urls.is_web(text):
        return _VALUE.sub("#", _AGE.sub("#", text))
    address, mark, query = text.partition("?")  # a small number in a path names a file
    return _LONG_VALUE.sub("#", address) + mark + _VALUE.sub("#", query)


def without_ages(text: str) -> str:
    """Return a byline less words such as "3 hours ago". In a sentence, those are the author's own."""
    if len(text.split()) > _LONGEST_BYLINE:
        return text
    return _AGE.sub(lambda age: age[0] if _SENTENCE_GOES_ON.match(text, age.end()) else "#", text)


def parts_of_file(body: Body, url: str, media_type: str) -> set[PartHash]:
    """Return a file's hash, or the lines of one that a program may only have sorted in another way."""
    data = body.read() if body.size <= _MOST_CODE else b""
    if data.startswith(b"BEGIN:VCALENDAR") and not _CALENDAR_ENTRY.search(data):
        return set()
    if not data or "?" not in url or not _LINES_OF_TEXT.search(media_type):
        return {part_of(body.sha256)}

    # A feed names its own address, or its page's, with the same choices.
    choices = [pair for pair in urls.parameters(url) if "=" in pair]
    choices_in_an_echo = max(2, len(choices) - 1)
    lines = data.decode("latin-1").splitlines()
    return {part_of(line) for line in lines if sum(pair in line for pair in choices) < choices_in_an_echo}


def form_of(part: PartHash) -> int:
    return part >> 32


def words_of(text: str) -> list[str]:
    """Return the words and numbers in a text, in lower case and with no leading zeros."""
    return [word.lstrip("0") or "0" for word in _WORD.findall(text.lower())]


class Fingerprint:
    """One page, as far as a reader can tell it from another. Each side is worked out when it is needed."""

    def __init__(self, page: Document, clean: Callable[[Url], Url] = lambda url: url) -> None:
        """`clean` takes out of an address what is known to change nothing."""
        self.page = page
        self.title = page.title or ""
        self._clean = clean

    @cached_property
    def _markup(self) -> str:
        """The page without the list of those that this visitor saw last."""
        return _TRAIL.sub("<div></div>", self.page.markup)

    @cached_property
    def _text(self) -> str:
        has_trail = self._markup != self.page.markup
        return page_text.visible_text(self._markup, LINK_EDGE) if has_trail else self.page.linked_text

    @cached_property
    def lines(self) -> list[str]:
        """The visible text, with a line for each block."""
        return _lines(self._text)

    def lines_with(self, others: Mapping[str, str]) -> list[str]:
        """Return the lines, with other text in place of some phrases."""
        pieces = []
        for piece in re.split(f"([\n{LINK_EDGE}])", self._text):
            phrase = piece.strip()
            pieces.append(piece.replace(phrase, others.get(phrase, phrase)))
        return _lines("".join(pieces))

    @cached_property
    def phrases(self) -> list[str]:
        """The title and the lines, cut at each link, so that a row of known links is nothing new."""
        pieces = [self.title, *self._text.replace(LINK_EDGE, "\n").split("\n")]
        return list(dict.fromkeys(filter(None, map(str.strip, pieces))))

    @cached_property
    def pictures(self) -> list[Url]:
        """The pictures that show, in the page's order. A tracking pixel is none."""
        pictures = []
        for found in _IMAGE.finditer(self._markup):
            if not found["tag"]:
                continue
            tag = Tag(found[0], 0)
            written = tag.attr("data-src") or tag.attr("src")
            url = self.page.base.url_of(written) if written and _shows(tag) else None
            if url:
                pictures.append(self._clean(url))
        return pictures

    @cached_property
    def links(self) -> list[Url]:
        """Where its links lead, each once, in the page's order."""
        page = self.page
        if self._markup != page.markup:
            page = Document(self._markup.encode("utf-8", "replace"), page.url, media.HTML, "charset=utf-8")
        found = (url for url, kind in page.targets if kind is LINK)
        return list(dict.fromkeys(map(self._clean, found)))

    @cached_property
    def _neighbours(self) -> list[str]:
        """The addresses that it links to, and that differ from its own only in numbers or dates."""
        own = self._clean(self.page.url)
        return [url for url in self.links if url != own and shapes.in_one_series(own, url)]

    @cached_property
    def echo(self) -> frozenset[str]:
        """The words and numbers of its own address, and the numbers of its neighbours in a series."""
        address = unquote_plus(urls.target(self.page.url))
        found = {*words_of(address), *words_of(address.replace(".", " ").replace(",", " "))}
        for url in self._neighbours:
            found.update(words_of(" ".join(_NUMBER.findall(urls.target(url)))))
        if self._neighbours:
            for year in self._own_years(address):
                found.update(str(year + offset) for offset in _NEAR_YEARS)
        return frozenset(found)

    def _own_years(self, address: str) -> list[int]:
        """Return the years in its first dates, and in its address if that is a calendar's."""
        lines = filter(_YEAR.search, self._text.split("\n"))
        all_dates = (date for line in lines for date in _DATE.findall(line))
        dates = list(islice(all_dates, _OWN_DATES))
        if shapes.is_dated(address):
            dates.append(address)
        return [int(number) for number in _NUMBER.findall(" ".join(dates)) if _YEAR.fullmatch(number)]

    def without_echo(self, text: str) -> str:
        """Return a text less what it repeats of the address. In a series, that includes dates and ranges."""
        plain = text
        if self._neighbours:
            if _YEAR.search(plain):
                plain = _DATE.sub("", plain)
            plain = _RANGE.sub("", plain)
        if "%" in plain:
            plain = unquote(unquote(plain))

        if plain == text and self.echo.isdisjoint(words_of(text)):
            return text

        # A token stays whole, so that its form does.
        tokens = _TOKEN.findall(plain.lower())
        return " ".join(token for token in tokens if not self.echo.issuperset(words_of(token)))

    @cached_property
    def exact_parts(self) -> dict[PartHash, tuple[str, _Simplifier]]:
        """All that a reader gets, as it stands: each part with its text, and what takes out the echo."""
        return {part_of(text): (text, simplify) for text, simplify in self._texts()}

    def plain(self, exact: PartHash) -> PartHash:
        """Return one of its parts as it is without the echo of the address."""
        text, simplify = self.exact_parts[exact]
        plain = simplify(self, text)
        return exact if plain is text else part_of(plain)

    @cached_property
    def parts(self) -> dict[PartHash, PartHash]:
        """Each part as it stands, and as it is without the echo."""
        return {exact: self.plain(exact) for exact in self.exact_parts}

    @cached_property
    def is_filtered_list(self) -> bool:
        """Whether it has a query, and offers to narrow that down further."""
        url = self._clean(self.page.url)
        own = set(urls.parameters(url))
        if not own:
            return False

        path = url.partition("?")[0] + "?"
        narrower = [link for link in self.links if link.startswith(path) and own < set(urls.parameters(link))]
        # Below a single parameter, which may be the page's id, one such link may be a version for printing.
        return len(narrower) > 1 or (bool(narrower) and shapes.is_mix(url))

    def words_beside_count(self, text: str) -> list[str] | None:
        """Return the words of a line that may only count or time a list, as "37 rows in 2 ms" does."""
        rest = self.without_echo(_TIMING.sub("", text))
        numbers = _ANY_NUMBER.findall(rest)
        if len(numbers) > 1 or (numbers and not _COUNT.fullmatch(numbers[0])):
            return None
        return [word for word in words_of(rest) if not word[0].isdigit()]

    def _texts(self) -> Iterator[tuple[str, _Simplifier]]:
        """Yield the text of each part, and what takes the echo out of it."""
        code = self.page.code
        statements = filter(None, map(str.strip, _STATEMENT_END.split(code[:_MOST_CODE])))
        rest_of_code = code[_MOST_CODE:]
        for text in (*self.phrases, *dict.fromkeys(statements), rest_of_code):
            yield text, Fingerprint.without_echo

        for contact in self.page.contacts:
            yield contact, _as_it_is

        # In endless folders, every relative address is a new one.
        if not shapes.repeats_itself(self.page.url):
            for url in self._files_and_other_sites():
                yield url, Fingerprint._query_without_echo

    def _files_and_other_sites(self) -> set[Url]:
        found = {self._clean(url) for url, kind in self.page.targets if kind in _SHOWN}

        # A site may add a page's parameters to all its links, and name a page like the file that it shows.
        if not media.is_download(self.page.url):
            own_parameters = urls.parameters(self.page.url)
            found.update(shapes.without(url, own_parameters) for url in self.links if media.is_download(url))

        own_hosts = urls.twins(self.page.url)
        found.update(url for url in self.links if urls.host(url) not in own_hosts)
        return found

    def _query_without_echo(self, url: str) -> str:
        """A counter, or a button to share the page, has the page's own address in its query."""
        address, _, query = url.partition("?")
        query = unquote_plus(query)
        own = unquote(urls.target(self.page.url))
        if len(own) > 1 and own in query:
            return f"{address}?{self.without_echo(query)}"
        return url


def _as_it_is(page: Fingerprint, text: str) -> str:
    return text


def has_ticked(before: str, after: str) -> bool:
    """Return whether a phrase differs in no more than its dates, times and tokens, and one other value."""
    if form_of_text(before) != form_of_text(after):
        return False
    changed = sum(map(operator.ne, _lasting_values(before), _lasting_values(after)))
    return changed <= 1


def _lasting_values(phrase: str) -> list[str]:
    """Return a phrase's values other than dates, times and tokens. A number such as 1,024 is one value."""
    rest = _MOMENT.sub("", phrase)
    return _VALUE.findall(re.sub(r"(?<=\d)[.,]", "", rest))


def risen(before: Sequence[str], after: Sequence[str]) -> list[str]:
    """Return the form of each line in which one number has risen, if the lines differ in nothing else."""
    forms = []
    for old, new in zip_longest(before, after, fillvalue=""):
        if old == new:
            continue
        form = _COUNTED.sub("#", new)
        if _COUNTED.sub("#", old) != form:
            return []

        old_numbers = [int(number) for number in _COUNTED.findall(old)]
        new_numbers = [int(number) for number in _COUNTED.findall(new)]
        has_fallen = any(map(operator.gt, old_numbers, new_numbers))
        changed = sum(map(operator.ne, old_numbers, new_numbers))
        if has_fallen or changed > 1:
            return []
        forms.append(form)
    return forms


def _lines(text: str) -> list[str]:
    lines = text.replace(LINK_EDGE, "").split("\n")
    return list(filter(None, map(page_text.collapse, lines)))


def _shows(picture: Tag) -> bool:
    is_pixel = all(_PIXEL_SIDE.fullmatch(picture.attr(side) or "") for side in ("width", "height"))
    is_hidden = picture.attr("hidden") is not None or _HIDING_STYLE.search(picture.attr("style") or "")
    return not is_pixel and not is_hidden
