"""A saved page or file that a run could not compare with the site. It is never "unchanged"."""

from dataclasses import dataclass

from sitecrawl.model.reasons import BY_CODE

# The reasons, besides those for which a URL is left out.
RESUMED = "resumed"
REDIRECTED = "redirected"
OTHER_PART = "other_part"
ONLY_IMPORTED = "only_imported"
UNUSED = "unused"
_LABELS = {
    ONLY_IMPORTED: "only the import has it, and the save did not ask for it",
    UNUSED: "no page of this run uses it",
    OTHER_PART: "in a part of the site that this run did not save",
    RESUMED: "not checked again after a resume",
    REDIRECTED: "sent elsewhere for now",
}


@dataclass(frozen=True, slots=True)
class Unchecked:
    """One such URL."""

    url: str
    reason: str  # a stable code
    detail: str
    since: int  # the first run in a row that did not compare it

    @property
    def label(self) -> str:
        return _LABELS.get(self.reason) or BY_CODE[self.reason].label

    @property
    def why(self) -> str:
        return f"{self.label}: {self.detail}" if self.detail else self.label
