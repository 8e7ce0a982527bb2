"""Knowing the links that act, which a signed-in crawl must not request, and the pages of the account itself.

Here doubt counts against a link: one that is left out is listed, while a deletion cannot be undone.
"""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import takewhile
from urllib.parse import unquote, unquote_plus

from sitecrawl.model import media, urls
from sitecrawl.model.kinds import Kind
from sitecrawl.model.urls import Url
from sitecrawl.parsing.document import Document
from sitecrawl.parsing.references import Reference
from sitecrawl.parsing.secrets import BLANK
from sitecrawl.parsing.tags import Tag
from sitecrawl.quirks import session_names

_LEAVE = r"(?:log|sign)[-_ ]?(?:out|off)|abmelden|ausloggen|d[eé]connexion|cerrar[-_ ]sesi[oó]n"
_LOGOUT_URL = re.compile(
    r"[/?&=;:](?:[a-z]+[-_.]|user|do)?"  # a part of the address, which may begin as "user_" or "do" does
    rf"(?:{_LEAVE})"
    r"(?:\.\w+)?(?:[/?&=;]|$)",  # and may end in an extension
    re.IGNORECASE,
)
_LOGOUT_TEXT = re.compile(
    rf"\W*(?:{_LEAVE}|se déconnecter|sair|esci|uitloggen|wyloguj"
    r"|ログアウト|退出登[录錄]|登出|로그아웃|выйти|выход)"
    r"(?:\W*$| \()",  # and nothing more, unless a name in brackets
    re.IGNORECASE,
)

# These hardly name anything but an action.
_VERBS = (
    "delete|del|remove|destroy|trash|purge|erase|(?:un)?lock|(?:un)?ban|(?:un)?subscribe"
    "|(?:dis|un)?approve|reject|toggle|revoke|disable|enable|(?:de)?activate|restore|revert|rollback|undo"
    "|(?:up|down)vote|markread|un(?:watch|follow|like|star|pin|block|hide|publish|delete)"
    "|loeschen|löschen|supprimer|eliminar|borrar"
)
# These may be nouns too, so they count only beside an id, before an object, or as the value of `action`.
_WEAK_VERBS = (
    "edit|update|create|add|move|merge|split|close|reopen|like|vote|follow|watch|star|pin|stick|join|leave"
    "|accept|decline|cancel|confirm|publish|hide|block|flag|mark|clear|reset|dismiss|reply|bookmark|thank"
    "|send|resend|rsvp"
)
_OBJECTS = (
    "all|as|read|unread"
    "|(?:post|topic|thread|forum|comment|user|member|account|file|item|message|msg|page|entry"
    "|attachment|notification|cookie|session|password|friend|draft|key|token)s?"
)
# A whole segment, or a parameter's name or value, that names an action with no id beside it.
_VERB = re.compile(
    rf"[_+]?(?:(?:{_VERBS})"  # delete
    rf"|(?:{_VERBS}|{_WEAK_VERBS})(?:[-_.]?(?:{_OBJECTS})){{1,3}}"  # mark-all-as-read
    rf"|(?:{_OBJECTS})[-_.]?(?:{_VERBS})"  # post_delete
    r"|read[-_]?all)"
    rf"|_(?:{_WEAK_VERBS}|new|upload)",  # _edit
    re.IGNORECASE,
)
_WEAK_VERB = re.compile(_WEAK_VERBS)
# A parameter that chooses what a program does, such as action=edit.
_MODE = re.compile(
    rf"(?:a|act|action|cmd|do|func|mode?|op|sa|task)=(?:{_WEAK_VERBS}|quote|report|post|new)", re.I
)
_SEARCH = re.compile(r"(?:q|s|query|search|tags?|keywords?)=")
_PROGRAM = re.compile(r"\.(?:php\d?|aspx?|jsp|cgi|pl|cfm|do|action|json)$")
_ID_PARAMETER = re.compile(r"(?:\w*id|[ptn])=\d+")
# A page below a number, such as /7/delete.html. Group 1 is all but its extension.
_PAGE_BELOW_AN_ID = re.compile(r"(\d/[^/]+)\.html?$")
_ACCOUNT = re.compile(
    r"settings|preferences|prefs|notifications?"
    r"|(?:user|mod|admin)cp|[um]cp|admin|wp-admin"  # control panels
    r"|2fa|mfa|totp|two[-_]factor"
    r"|(?:api|ssh|gpg|access)[-_]?(?:keys?|tokens?)"
    r"|my[-_]?account|(?:change[-_]?)?password(?:[-_]?change)?"
    # MediaWiki's special pages, whose namespace depends on the language.
    r"|[^:]+:(?:Preferences|BotPasswords|Notifications|Change(?:Password|Email|Credentials)"
    r"|OATH\w*|ResetTokens)"
)
_OF_THE_USER = re.compile(
    r"^/(?:accounts?|my|me|profile|user)/(?:edit|keys|tokens|security|sessions|e?mail)\b|^/account/?$"
)
# Folders in which a verb may be the subject of a page.
_COLLECTION = re.compile(r"docs?|help|tags?|category")
_MANUAL_OR_SOURCE = re.compile(r"documentation|manual|reference|src|tree|blob|raw")
_READING = re.compile(f"{_MANUAL_OR_SOURCE.pattern}|{_COLLECTION.pattern}")

_LINK = re.compile(r"<a(?:rea)?\s", re.IGNORECASE)
_METHOD_ATTRIBUTES = ("data-method", "data-turbo-method")
_SENDING_ATTRIBUTES = ("hx-post", "hx-put", "hx-patch", "hx-delete")
_CONFIRMING_ATTRIBUTES = ("data-confirm", "data-turbo-confirm", "data-modal-confirm", "hx-confirm")
# The whole text of a link that acts.
_TEXT = re.compile(
    r"\W*(?:"
    # English: a verb, then perhaps "this post". The verbs of the last group count only with more words.
    r"(?:delete|remove|(?:un)?lock|(?:un)?ban|(?:un)?subscribe|(?:dis|un)?approve|revoke|(?:un|dis)like"
    r"|unwatch|unfollow|(?:up|down)vote|(?:un)?pin|purge|undo|revert|roll ?back|(?:move to )?trash"
    r"|(?:de)?activate|disable|(?:watch|follow|close|move|report|bookmark|clear)(?= ))"
    r"(?: (?:this|my|all|to|from|the))*"
    r"(?: (?:post|topic|thread|forum|comment|user|account|file|item|message|page|notification|all)s?)?"
    r"|(?:delete|remove) (?:this|my) \w+|like|mark (?:\w+ ){0,3}(?:un)?read"
    # German.
    r"|(?:\w+ )?(?:löschen|entfernen|(?:ent)?sperren|abonnieren|abbestellen)"
    r"|(?:\w+ ){0,3}als (?:un)?gelesen markieren"
    # French.
    r"|(?:supprimer|effacer|(?:dé)?verrouiller|s['’]abonner|se désabonner)(?: (?:le|la|ce|cette) \w+)?"
    r"|(?:tout )?marquer (?:\w+ ){0,3}comme (?:non )?lue?s?"
    # Spanish and Portuguese.
    r"|eliminar|borrar|bloquear|suscribirse|excluir|apagar|remover"
    r"|marcar (?:\w+ ){0,3}como (?:leíd|lid)[oa]s?"
    # Italian.
    r"|elimina|cancella|rimuovi|segna (?:\w+ ){0,3}come lett[oi]"
    # Dutch.
    r"|verwijder(?:en)?|markeer (?:\w+ ){0,3}als gelezen"
    # Polish, Swedish, Czech and Turkish.
    r"|usuń|skasuj|ta bort|smazat|sil"
    # Russian.
    r"|удалить|заблокировать|(?:под|от)писаться|отметить (?:\w+ ){0,3}прочитанн\w+"
    # Ukrainian, Japanese, Chinese, Korean and Arabic.
    r"|видалити|削除(?:する)?|既読にする|删除|刪除|锁定|取消关注|(?:全部)?标记为?已读|삭제|حذف"
    r")\W*",
    re.IGNORECASE,
)

# Characters of the shortest value that counts as a token.
_SHORTEST_TOKEN = 8
# A token on more than this share of a page's links, and on more than this number, is a session id.
_SHARE_OF_A_SESSION = 0.8
_FEW_LINKS = 2


def logs_out(url: str) -> bool:
    return bool(_LOGOUT_URL.search(unquote(urls.target(url))))


def acts(url: str) -> bool:
    """Return whether an address names an action, or a page of the visitor's own account."""
    parameters = urls.parameters(url)
    if any(_parameter_acts(unquote_plus(pair)) for pair in parameters):
        return True

    path = unquote(urls.target(url).partition("?")[0])
    if media.is_download(url):
        # Only a file's folders count: /delete/a.pdf acts, but /src/delete/a.pdf does not.
        folders = takewhile(lambda folder: not _MANUAL_OR_SOURCE.fullmatch(folder), path.split("/")[:-1])
        return _has_a_verb(folders)

    query_has_an_id = any(_ID_PARAMETER.fullmatch(pair) for pair in parameters)
    return _path_acts(_PAGE_BELOW_AN_ID.sub(r"\1", path), query_has_an_id)


def _has_a_verb(words: Iterable[str]) -> bool:
    return any(map(_VERB.fullmatch, words))


def _has_an_id(segments: list[str]) -> bool:
    """Any digit counts as an id, even that of "v2"."""
    return any(map(str.isdigit, "".join(segments)))


def _parameter_acts(pair: str) -> bool:
    name, _, value = pair.partition("=")
    if _VERB.fullmatch(name) or _MODE.fullmatch(pair):
        return True
    if ":" in value and _ACCOUNT.fullmatch(value):  # title=Special:Preferences
        return True
    return not _SEARCH.match(pair) and _has_a_verb(value.split("/"))


def _path_acts(path: str, query_has_an_id: bool) -> bool:
    """Return whether a path names an action or a page of the account, in any of its segments."""
    segments = [_PROGRAM.sub("", segment) for segment in path.split("/") if segment]
    for index, segment in enumerate(segments):
        before = segments[:index]
        after = segments[index + 1 :]
        if _READING.fullmatch(segment) and not _has_an_id(after):
            # A manual has pages on deleting and on settings, but /docs/budget/delete may delete a document.
            return bool(_COLLECTION.fullmatch(segment)) and len(after) > 1 and _has_a_verb(after)
        if _ACCOUNT.fullmatch(segment):
            return True

        is_capitalised = segment[:1].isupper() and segment[1:].islower()
        is_title = is_capitalised and not after and not _has_an_id(segments)  # /wiki/Delete
        if _VERB.fullmatch(segment) and not is_title:
            return True
        if _WEAK_VERB.fullmatch(segment) and _has_an_object(segment, before, after, query_has_an_id):
            return True

    return bool(_OF_THE_USER.match(path))


def _has_an_object(verb: str, before: list[str], after: list[str], query_has_an_id: bool) -> bool:
    """Return whether the rest of an address names something for a weak verb to act on."""
    following = after[0] if after else ""
    if following.isdigit() or _VERB.fullmatch(f"{verb}-{following}"):  # /edit/7, or /mark/all
        return True
    if len(after) <= 1 and _has_an_id(before[-2:]):  # /7/edit, or /7/title/edit
        return True
    return query_has_an_id and not following and verb != "watch"  # /edit?id=7, but /watch shows a film


def on_page(page: Document) -> tuple[set[Url], set[Url]]:
    """Return the addresses that log out, and those that act, by how a page's links to them are written."""
    links = [
        (link, link.url)
        for link in page.references
        if link.kind is Kind.LINK and link.url and link.url != page.url
    ]
    own_host = urls.host(page.url)
    acting = _with_own_token({url for _, url in links if urls.host(url) == own_host})

    logouts = set()
    sent_by_script = set()
    plain = set()
    for link, url in links:
        text = link.label.text
        if _LOGOUT_TEXT.match(text):
            logouts.add(url)

        tag = _tag_of(link, page)
        if tag and _sends(tag):
            sent_by_script.add(url)
        elif (tag and _confirms(tag)) or _reads_as_an_action(text, url):
            acting.add(url)
        else:
            plain.add(url)

    # Where a script sends the request, a plain link shows that GET on the same address is a page.
    return logouts, acting | (sent_by_script - plain)


def _tag_of(link: Reference, page: Document) -> Tag | None:
    markup = page.source.text
    if link.labeler and _LINK.match(markup, link.tag_start):
        return Tag(markup, link.tag_start)
    return None


def _reads_as_an_action(text: str, url: str) -> bool:
    """An icon that leads to a verb is a button even in a manual, whose pages are linked by their titles."""
    if any(map(str.isalnum, text)):
        return bool(_TEXT.fullmatch(text))

    path = urls.target(url).partition("?")[0]
    last_segment = path.rstrip("/").rpartition("/")[2]
    return bool(_VERB.fullmatch(last_segment))


def _with_own_token(links: set[Url]) -> set[Url]:
    """Return the links that have a token. One on most links is a session id, and says nothing of any."""
    tokens = {url: _tokens(url) for url in links}
    counts = Counter(name for names in tokens.values() for name in names)
    most_links = max(_FEW_LINKS, _SHARE_OF_A_SESSION * len(links))
    sessions = {name for name, count in counts.items() if count > most_links}
    return {url for url, names in tokens.items() if names - sessions}


def _tokens(url: str) -> set[str]:
    """Return the names under which an address has a token, with "/" for its path."""
    names = set()
    if BLANK in url.partition("?")[0]:
        names.add("/")

    may_be_a_signed_file = media.is_download(url)
    for pair in urls.parameters(url):
        name, _, value = pair.partition("=")
        looks_like_a_token = session_names.TOKEN_IN_A_LINK.search(name) and len(value) >= _SHORTEST_TOKEN
        if BLANK in value or (looks_like_a_token and not may_be_a_signed_file):
            names.add(name)
    return names


def _sends(tag: Tag) -> bool:
    if any((tag.attr(name) or "get").lower() != "get" for name in _METHOD_ATTRIBUTES):
        return True
    return any(tag.attr(name) is not None for name in _SENDING_ATTRIBUTES)


def _confirms(tag: Tag) -> bool:
    handler = (tag.attr("onclick") or "").lower()
    return "confirm" in handler or any(tag.attr(name) is not None for name in _CONFIRMING_ATTRIBUTES)
