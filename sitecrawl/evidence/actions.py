"""Knowing the links that act, which a signed-in crawl must not request, and the pages of the account itself.

Here doubt counts against a link: one that is left out is listed, while a deletion cannot be undone.
"""

import re
from collections import Counter
from itertools import takewhile
from urllib.parse import unquote, unquote_plus

from sitecrawl.model import media, urls
from sitecrawl.model.kinds import Kind
from sitecrawl.model.urls import Url
from sitecrawl.parsing.document import Document
from sitecrawl.parsing.secrets import BLANK
from sitecrawl.parsing.tags import Tag
from sitecrawl.quirks import session_names

_LEAVE = r"(?:log|sign)[-_ ]?(?:out|off)|abmelden|ausloggen|d[eé]connexion|cerrar[-_ ]sesi[oó]n"
_LOGOUT_URL = re.compile(rf"[/?&=;:](?:[a-z]+[-_.]|user|do)?(?:{_LEAVE})(?:\.\w+)?(?:[/?&=;]|$)", re.I)
_LOGOUT_TEXT = re.compile(
    rf"\W*(?:{_LEAVE}|se déconnecter|sair|esci|uitloggen|wyloguj"
    r"|ログアウト|退出登[录錄]|登出|로그아웃|выйти|выход)(?:\W*$| \()",
    re.IGNORECASE,
)

# These hardly name anything but an action.
_VERBS = (
    "delete|del|remove|destroy|trash|purge|erase|(?:un)?lock|(?:un)?ban|(?:un)?subscribe|(?:dis|un)?approve|reject"
    "|toggle|revoke|disable|enable|(?:de)?activate|restore|revert|rollback|undo|(?:up|down)vote|markread"
    "|un(?:watch|follow|like|star|pin|block|hide|publish|delete)|loeschen|löschen|supprimer|eliminar|borrar"
)
# These may be nouns too, so they count only beside an id, before an object, or as the value of `action`.
_WEAK_VERBS = (
    "edit|update|create|add|move|merge|split|close|reopen|like|vote|follow|watch|star|pin|stick|join|leave|accept"
    "|decline|cancel|confirm|publish|hide|block|flag|mark|clear|reset|dismiss|reply|bookmark|thank|send|resend|rsvp"
)
_OBJECTS = (
    "all|as|read|unread|(?:post|topic|thread|forum|comment|user|member|account|file|item|message|msg|page|entry"
    "|attachment|notification|cookie|session|password|friend|draft|key|token)s?"
)
_VERB = re.compile(
    rf"[_+]?(?:(?:{_VERBS})|(?:{_VERBS}|{_WEAK_VERBS})(?:[-_.]?(?:{_OBJECTS})){{1,3}}"
    rf"|(?:{_OBJECTS})[-_.]?(?:{_VERBS})|read[-_]?all)|_(?:{_WEAK_VERBS}|new|upload)",
    re.IGNORECASE,
)
_WEAK_VERB = re.compile(_WEAK_VERBS)
_MODE = re.compile(
    rf"(?:a|act|action|cmd|do|func|mode?|op|sa|task)=(?:{_WEAK_VERBS}|quote|report|post|new)", re.I
)
_SEARCH = re.compile(r"(?:q|s|query|search|tags?|keywords?)=")
_PROGRAM = re.compile(r"\.(?:php\d?|aspx?|jsp|cgi|pl|cfm|do|action|json)$")
_ACCOUNT = re.compile(
    r"settings|preferences|prefs|notifications?|(?:user|mod|admin)cp|[um]cp|admin|wp-admin|2fa|mfa|totp|two[-_]factor"
    r"|(?:api|ssh|gpg|access)[-_]?(?:keys?|tokens?)|my[-_]?account|(?:change[-_]?)?password(?:[-_]?change)?"
    r"|[^:]+:(?:Preferences|BotPasswords|Notifications|Change(?:Password|Email|Credentials)|OATH\w*|ResetTokens)"
)
_OF_THE_USER = re.compile(
    r"^/(?:accounts?|my|me|profile|user)/(?:edit|keys|tokens|security|sessions|e?mail)\b|^/account/?$"
)
_COLLECTION = re.compile(r"docs?|help|tags?|category")
_MANUAL_OR_SOURCE = re.compile(r"documentation|manual|reference|src|tree|blob|raw")
_READING = re.compile(f"{_MANUAL_OR_SOURCE.pattern}|{_COLLECTION.pattern}")

_LINK = re.compile(r"<a(?:rea)?\s", re.IGNORECASE)
_SENDS = ("data-method", "data-turbo-method")
_SENDING = ("hx-post", "hx-put", "hx-patch", "hx-delete")
_CONFIRMING = ("data-confirm", "data-turbo-confirm", "data-modal-confirm", "hx-confirm")
_TEXT = re.compile(
    r"\W*(?:(?:delete|remove|(?:un)?lock|(?:un)?ban|(?:un)?subscribe|(?:dis|un)?approve|revoke|(?:un|dis)like"
    r"|unwatch|unfollow|(?:up|down)vote|(?:un)?pin|purge|undo|revert|roll ?back|(?:move to )?trash"
    r"|(?:de)?activate|disable|(?:watch|follow|close|move|report|bookmark|clear)(?= ))"
    r"(?: (?:this|my|all|to|from|the))*"
    r"(?: (?:post|topic|thread|forum|comment|user|account|file|item|message|page|notification|all)s?)?"
    r"|(?:delete|remove) (?:this|my) \w+|like|mark (?:\w+ ){0,3}(?:un)?read"
    r"|(?:\w+ )?(?:löschen|entfernen|(?:ent)?sperren|abonnieren|abbestellen)"
    r"|(?:\w+ ){0,3}als (?:un)?gelesen markieren"
    r"|(?:supprimer|effacer|(?:dé)?verrouiller|s['’]abonner|se désabonner)(?: (?:le|la|ce|cette) \w+)?"
    r"|(?:tout )?marquer (?:\w+ ){0,3}comme (?:non )?lue?s?"
    r"|eliminar|borrar|bloquear|suscribirse|excluir|apagar|remover"
    r"|marcar (?:\w+ ){0,3}como (?:leíd|lid)[oa]s?"
    r"|elimina|cancella|rimuovi|segna (?:\w+ ){0,3}come lett[oi]"
    r"|verwijder(?:en)?|markeer (?:\w+ ){0,3}als gelezen"
    r"|usuń|skasuj|ta bort|smazat|sil"
    r"|удалить|заблокировать|(?:под|от)писаться|отметить (?:\w+ ){0,3}прочитанн\w+"
    r"|видалити|削除(?:する)?|既読にする|删除|刪除|锁定|取消关注|(?:全部)?标记为?已读|삭제|حذف)\W*",
    re.IGNORECASE,
)


def logs_out(url: str) -> bool:
    return bool(_LOGOUT_URL.search(unquote(urls.target(url))))


def acts(url: str) -> bool:
    """Return whether an address names an action, or a page of the visitor's own account."""
    path = unquote(urls.target(url).partition("?")[0])
    for pair in map(unquote_plus, urls.parameters(url)):
        name, _, value = pair.partition("=")
        is_named = (
            _VERB.fullmatch(name) or _MODE.fullmatch(pair) or (":" in value and _ACCOUNT.fullmatch(value))
        )
        if is_named or (not _SEARCH.match(pair) and any(map(_VERB.fullmatch, value.split("/")))):
            return True
    if media.is_download(url):
        folders = takewhile(lambda folder: not _MANUAL_OR_SOURCE.fullmatch(folder), path.split("/")[:-1])
        return any(map(_VERB.fullmatch, folders))
    has_an_id = any(re.fullmatch(r"(?:\w*id|[ptn])=\d+", pair) for pair in urls.parameters(url))
    path = re.sub(r"(\d/[^/]+)\.html?$", r"\1", path)
    parts = [_PROGRAM.sub("", part) for part in path.split("/") if part]
    is_id = [any(map(str.isdigit, part)) for part in parts]
    for n, part in enumerate(parts):
        if _READING.fullmatch(part) and not any(is_id[n:]):
            # A manual has pages on deleting and on settings, but /docs/budget/delete may delete a document.
            return bool(
                _COLLECTION.fullmatch(part) and parts[n + 2 :] and any(map(_VERB.fullmatch, parts[n:]))
            )
        following = parts[n + 1] if n + 1 < len(parts) else ""
        is_beside_an_id = following.isdigit() or (
            n > 0 and any(is_id[max(0, n - 2) : n]) and n + 2 >= len(parts)
        )
        is_beside_an_id |= has_an_id and not following and part != "watch"  # that shows a film
        has_an_object = _VERB.fullmatch(f"{part}-{following}")
        is_title = part[0].isupper() and part[1:].islower() and n + 1 == len(parts) and not any(is_id)
        if (_VERB.fullmatch(part) and not is_title) or _ACCOUNT.fullmatch(part):
            return True
        if _WEAK_VERB.fullmatch(part) and (is_beside_an_id or has_an_object):
            return True
    return bool(_OF_THE_USER.match(path))


def on_page(page: Document) -> tuple[set[Url], set[Url]]:
    """Return the addresses that log out, and those that act, by how a page's links to them are written."""
    links = [(r, r.url) for r in page.references if r.kind is Kind.LINK and r.url and r.url != page.url]
    logouts = {url for link, url in links if _LOGOUT_TEXT.match(link.label.text)}
    tokens = {url: _tokens(url) for _, url in links if urls.host(url) == urls.host(page.url)}
    # A token on most links is a session id, which says nothing of any one of them.
    counts = Counter(token for found in tokens.values() for token in found)
    is_everywhere = {token for token, count in counts.items() if count > max(2, 0.8 * len(tokens))}
    acting = {url for url, found in tokens.items() if found - is_everywhere}
    sending, plain, markup = set(), set(), page.source.text
    for link, url in links:
        tag = Tag(markup, link.tag_start) if link.labeler and _LINK.match(markup, link.tag_start) else None
        if tag and _sends(tag):
            sending.add(url)  # a script sends the request, and GET on the address may show a page
        elif (tag and _confirms(tag)) or _reads_as_an_action(link.label.text, url):
            acting.add(url)
        else:
            plain.add(url)
    return logouts, acting | (sending - plain)


def _reads_as_an_action(text: str, url: str) -> bool:
    """An icon that leads to a verb is a button even in a manual, whose pages are linked by their titles."""
    if any(map(str.isalnum, text)):
        return bool(_TEXT.fullmatch(text))
    return bool(_VERB.fullmatch(urls.target(url).partition("?")[0].rstrip("/").rpartition("/")[2]))


def _tokens(url: str) -> set[str]:
    """Return the names under which an address has a token."""
    pairs = (pair.partition("=")[::2] for pair in urls.parameters(url))
    is_signed_file = media.is_download(url)
    named = {
        name
        for name, value in pairs
        if BLANK in value
        or (session_names.TOKEN_IN_A_LINK.search(name) and len(value) >= 8 and not is_signed_file)
    }
    return named | ({"/"} if BLANK in url.partition("?")[0] else set())


def _sends(tag: Tag) -> bool:
    methods = ((tag.attr(name) or "get").lower() for name in _SENDS)
    return any(method != "get" for method in methods) or any(tag.attr(name) is not None for name in _SENDING)


def _confirms(tag: Tag) -> bool:
    handler = (tag.attr("onclick") or "").lower()
    return "confirm" in handler or any(tag.attr(name) is not None for name in _CONFIRMING)
