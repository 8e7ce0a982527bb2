"""The kinds of file that `only` and `without` name: an extension, or a word such as "video"."""

import difflib
import re
from posixpath import splitext
from typing import NamedTuple

from sitecrawl.model import media
from sitecrawl.model.kinds import Kind

# The extensions of each kind. Any type that begins with "image/", "audio/" or "video/" is of that kind too.
_EXTENSIONS = {
    "image": "jpg jpeg png gif webp avif svg tif tiff bmp ico heic jp2 jxl",
    "audio": "mp3 m4a aac ogg oga opus flac wav wma aif aiff mid midi",
    "video": "mp4 m4v webm ogv mov avi mkv wmv flv mpg mpeg 3gp m2ts m4s m3u8 mpd",
    "document": "pdf doc docx xls xlsx ppt pptx odt ods odp rtf txt csv epub ps djvu",
    "archive": "zip gz tgz tar bz2 xz zst 7z rar iso",
}
_KIND_OF = {extension: kind for kind, extensions in _EXTENSIONS.items() for extension in extensions.split()}
# Spellings of one format.
_SAME = ({"jpg", "jpeg"}, {"tif", "tiff"}, {"htm", "html"}, {"mpg", "mpeg"})
# Characters of the longest extension that is likely to be meant. A longer word is a misspelt kind.
_LONGEST_EXTENSION = 5
_IN_A_STYLESHEET = ("image/", "font/")


def parse(text: str) -> tuple[str, ...]:
    """Read a list such as "pdf, *.DOCX, videos". Raise a ValueError that says what to type."""
    kinds = set()
    for typed in text.replace(",", " ").split():
        word = typed.lower().removeprefix("*").removeprefix(".")
        is_marked_as_extension = "." in typed
        if word.removesuffix("s") in _EXTENSIONS:
            kinds.add(word.removesuffix("s"))
        elif word.endswith("s") and word[:-1] in _KIND_OF and word not in _KIND_OF:  # "pdfs"
            kinds.add(word[:-1])
        elif re.fullmatch(r"[a-z0-9.]+", word) and (is_marked_as_extension or _may_be_an_extension(word)):
            kinds.add(word.rpartition(".")[2])
        else:
            raise ValueError(f"use extensions such as pdf or .sqlite, or any of {', '.join(_EXTENSIONS)}")
    return tuple(sorted(kinds))


def _may_be_an_extension(word: str) -> bool:
    if word in _KIND_OF or media.of_extension(word):
        return True
    is_like_a_kind = difflib.get_close_matches(
        word, [*_EXTENSIONS, "film", "movie", "photo", "sound"], cutoff=0.8
    )
    return len(word) <= _LONGEST_EXTENSION and not is_like_a_kind


def of(media_type: str, name: str) -> set[str]:
    """Return every word that names a file's kind, from its type and its name.

    The name does not count for a page, since a wiki has pages such as /wiki/File:Map.png.
    """
    if media_type in media.PAGES:
        return {"html", "htm"}

    # A vague type has extensions that say nothing of the file, and a named type the first word.
    of_the_type = [] if media.is_vague(media_type) else media.extensions(media_type)
    own = splitext(name)[1].lower().removeprefix(".")
    if media_type == media.TEXT and not media.of_extension(own):
        of_the_type = ["txt"]
    words = {own, *of_the_type[:1]} - {""}
    for spellings in _SAME:
        if words & spellings:
            words |= spellings

    family = media_type.partition("/")[0]
    if family in _EXTENSIONS:
        return words | {family}
    return words | {_KIND_OF[word] for word in words if word in _KIND_OF}


class Choice(NamedTuple):
    """The values of `only` and `without`."""

    only: tuple[str, ...] | None
    without: tuple[str, ...] | None

    def keeps(self, media_type: str, name: str) -> bool:
        if not self.only and not self.without:
            return True
        kinds = of(media_type, name)
        if self.only and kinds.isdisjoint(self.only):
            return False
        return kinds.isdisjoint(self.without or ())

    def reads(self, media_type: str, name: str) -> bool:
        """Return whether a file is kept, or may lead to one that is."""
        if media_type in media.PAGES or self.keeps(media_type, name):
            return True
        if not self.only or not of(media_type, name).isdisjoint(self.without or ()):
            return False
        if media_type == media.CSS:
            return any(
                kind == "image" or media.of_extension(kind).startswith(_IN_A_STYLESHEET) for kind in self.only
            )
        return media_type in (media.SCRIPT, media.JSON, media.PLAYLIST, media.DASH)

    def may_read(self, media_type: str, name: str) -> bool:
        """Do as `reads` does, before the body is there. One that nothing names may yet show what it is."""
        is_unnamed = media.is_vague(media_type) and not media.of_extension(name.rpartition(".")[2].lower())
        return self.reads(media_type, name) or (is_unnamed and bool(self.only))

    def requests(self, url: str, kind: Kind) -> bool:
        """Return whether a file that a page embeds is worth a request, going by its address."""
        if not self.only and not self.without:
            return True
        return self.may_read(media.guess(url, kind), media.file_name(url))
