"""The path of each saved URL, read from the manifest and remembered for a while."""

from collections.abc import Iterator, MutableMapping

from sitecrawl.model.urls import Url
from sitecrawl.storage.manifest import Manifest

_REMEMBERED = 10_000


class SavedPaths(MutableMapping[Url, str]):
    """Setting and deleting only tell it of a change that the caller makes in the manifest."""

    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        self._known: dict[Url, str | None] = {}
        self._knows_all = not manifest.file_mark()

    def get(self, url: Url, default: None = None) -> str | None:  # type: ignore[override]
        if url in self._known or self._knows_all:
            return self._known.get(url)
        found = self._known[url] = self._manifest.path(url)
        return found

    def trim(self) -> None:
        """Forget what is remembered, if that is much. The manifest must be up to date."""
        if len(self._known) > _REMEMBERED:
            self._known, self._knows_all = {}, False

    def __contains__(self, url: object) -> bool:
        return self.get(url) is not None  # type: ignore[arg-type]

    def __getitem__(self, url: Url) -> str:
        if (path := self.get(url)) is None:
            raise KeyError(url)
        return path

    def __setitem__(self, url: Url, path: str) -> None:
        self._known[url] = path

    def __delitem__(self, url: Url) -> None:
        self._known[url] = None

    def __iter__(self) -> Iterator[Url]:
        return self._manifest.file_urls()

    def __len__(self) -> int:
        return sum(1 for _ in self)
