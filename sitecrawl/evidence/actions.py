"""Knowing the links that act, which a signed-in crawl must not request, and the pages of the account itself.

Here doubt counts against a link: one that is left out is listed, while a deletion cannot be undone.
"""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import takewhile
from typing import NamedTuple
from urllib.parse import unquote, unquote_plus

from sitecrawl.evidence import shapes
from sitecrawl.model import media, urls
from sitecrawl.model.kinds import Kind
from sitecrawl.model.messages import HttpResponse
from sitecrawl.model.urls import Url
from sitecrawl.parsing.document import Document
from sitecrawl.parsing.references import Reference
from sitecrawl.parsing.secrets import BLANK, blank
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
    "|send|resend|rsvp|restart|reboot|start|stop|shutdown|pause|resume|suspend|retry|rerun|pay|refund|buy"
    "|checkout|renew|done|undone|complete|finish|resolve|archive|unarchive|assign|claim|empty|duplicate|clone"
)
_OBJECTS = (
    "all|as|read|unread"
    "|(?:post|topic|thread|forum|comment|user|member|account|file|item|message|msg|page|entry"
    "|attachment|notification|cookie|session|password|friend|draft|key|token|cart|basket|trash|cache)s?"
)
# A whole segment, or a parameter's name or value, that names an action with no id beside it.
_VERB = re.compile(
    rf"[_+]?(?:(?:{_VERBS})"  # delete
    rf"|(?:{_VERBS}|{_WEAK_VERBS})(?:[-_.]?(?:{_OBJECTS})){{1,3}}"  # mark-all-as-read
    rf"|(?:{_OBJECTS})[-_.]?(?:{_VERBS})"  # post_delete
    r"|add[-_]?to[-_]?(?:cart|basket|bag|wish[-_]?list|favou?rites?)|remove[-_]?from[-_]?\w+"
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
_OF_A_PERSON = re.compile(r"accounts?|my|me|profile|users?|u|members?|people")
_CONTAINER = re.compile(r"cart|basket|bag|trash|cache|inbox|wishlist")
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

# A short command, as a button has it. With an id in its address, it acts whatever the words of that.
_COMMAND = re.compile(
    r"\W*(?:(?:restart|reboot|shut ?down|pay|refund|renew|empty|cancel|resend|unassign)(?: \w+)?"
    r"|add to (?:my )?(?:cart|basket|bag|wish ?list|favou?rites)|mark (?:\w+ )?as \w+|buy now"
    r"|in den warenkorb|ajouter au panier|añadir al carrito)\W*",
    re.IGNORECASE,
)
_BEGINS_WITH_A_VERB = re.compile(rf"\W*(?:{_VERBS}|{_WEAK_VERBS}|change|manage|your|my)\b", re.IGNORECASE)
# Words in the shortest text of a link that is taken for a title.
_SHORTEST_TITLE = 3
# An answer that says no more than that something was done.
_BARE_STATUS = re.compile(
    rb"\W*(?:ok(?:ay)?|done|success(?:ful)?|true|yes|[01]|saved|updated|deleted|removed|accepted|thanks)?\W*"
    rb'|\s*\{\s*"(?:ok|success|status|result|message|code|error)"\s*:[^\[{]*\}\s*',
    re.IGNORECASE,
)
# Bytes of the longest such answer.
_LONGEST_STATUS = 200
# A segment or a value that may be a verb.
_WORD = re.compile(r"[A-Za-z][A-Za-z_-]{1,19}")

# Characters of the shortest value that counts as a token.
_SHORTEST_TOKEN = 8
# A token on more than this share of a page's links, and on more than this number, is a session id.
_SHARE_OF_A_SESSION = 0.8
_FEW_LINKS = 2


def logs_out(url: str) -> bool:
    return bool(_LOGOUT_URL.search(unquote(urls.target(url))))


def acts(url: str, is_an_article: bool = False) -> bool:
    """Return whether an address names an action, or a page of the visitor's own account.

    `is_an_article` says that its link reads like a title, or a sitemap lists it. A word that may as well be a
    noun then counts for nothing.
    """
    parameters = urls.parameters(url)
    if any(_parameter_acts(unquote_plus(pair)) for pair in parameters):
        return True

    path = unquote(urls.target(url).partition("?")[0])
    if media.is_download(url):
        # Only a file's folders count: /delete/a.pdf acts, but /src/delete/a.pdf does not.
        folders = takewhile(lambda folder: not _MANUAL_OR_SOURCE.fullmatch(folder), path.split("/")[:-1])
        return _has_a_verb(folders)

    query_has_an_id = any(_ID_PARAMETER.fullmatch(pair) for pair in parameters)
    return _path_acts(_PAGE_BELOW_AN_ID.sub(r"\1", path), query_has_an_id, is_an_article)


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


def _path_acts(path: str, query_has_an_id: bool, is_an_article: bool) -> bool:
    """Return whether a path names an action or a page of the account, in any of its segments."""
    segments = [_PROGRAM.sub("", segment) for segment in path.split("/") if segment]
    for index, segment in enumerate(segments):
        before = segments[:index]
        after = segments[index + 1 :]
        if _READING.fullmatch(segment) and not _has_an_id(after):
            # A manual has pages on deleting and on settings, but /docs/budget/delete may delete a document.
            return bool(_COLLECTION.fullmatch(segment)) and len(after) > 1 and _has_a_verb(after)
        is_a_subject = is_an_article and bool(before) and not after and not _OF_A_PERSON.fullmatch(before[0])
        if _ACCOUNT.fullmatch(segment) and not is_a_subject:
            return True

        is_capitalised = segment[:1].isupper() and segment[1:].islower()
        is_title = is_capitalised and not after and not _has_an_id(segments)  # /wiki/Delete
        if _VERB.fullmatch(segment) and not is_title:
            return True
        if (
            _WEAK_VERB.fullmatch(segment)
            and not is_an_article
            and _has_an_object(segment, before, after, query_has_an_id)
        ):
            return True

    return bool(_OF_THE_USER.match(path))


def _has_an_object(verb: str, before: list[str], after: list[str], query_has_an_id: bool) -> bool:
    """Return whether the rest of an address names something for a weak verb to act on."""
    following = after[0] if after else ""
    if following.isdigit() or _VERB.fullmatch(f"{verb}-{following}"):  # /edit/7, or /mark/all
        return True
    if before and not after and _CONTAINER.fullmatch(before[-1]):  # /basket/empty
        return True
    if len(after) <= 1 and _has_an_id(before[-2:]):  # /7/edit, or /7/title/edit
        return True
    return query_has_an_id and not following and verb != "watch"  # /edit?id=7, but /watch shows a film


class PageLinks(NamedTuple):
    """What the way in which a page's links are written says of their addresses."""

    logouts: set[Url]
    acting: set[Url]
    articles: set[Url]  # which would be taken to act by their addresses alone


def on_page(page: Document) -> PageLinks:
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
    titled = set()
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
            if _reads_as_a_title(text):
                titled.add(url)

    # Where a script sends the request, a plain link shows that GET on the same address is a page.
    acting |= sent_by_script - plain
    articles = {url for url in titled - acting if acts(url) and not acts(url, is_an_article=True)}
    return PageLinks(logouts, acting, articles)


def _reads_as_a_title(text: str) -> bool:
    return len(text.split()) >= _SHORTEST_TITLE and not _BEGINS_WITH_A_VERB.match(text)


def _tag_of(link: Reference, page: Document) -> Tag | None:
    markup = page.source.text
    if link.labeler and _LINK.match(markup, link.tag_start):
        return Tag(markup, link.tag_start)
    return None


def _reads_as_an_action(text: str, url: str) -> bool:
    """An icon that leads to a verb is a button even in a manual, whose pages are linked by their titles."""
    if any(map(str.isalnum, text)):
        has_an_id = _has_an_id([urls.target(url)]) and not media.is_download(url)
        return bool(_TEXT.fullmatch(text) or (has_an_id and _COMMAND.fullmatch(text)))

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


def without_tokens(address: str) -> str:
    """Return an address that is not requested as it may be shown and stored."""
    for found in urls.parameters_with_places(address):
        name, _, value = found[1].partition("=")
        if session_names.TOKEN_IN_A_LINK.search(name) and len(value) >= _SHORTEST_TOKEN:
            end = found.end(1)
            address = address[: end - len(value)] + blank(len(value)).decode() + address[end:]
    return address


def icons_on(page: Document) -> list[Url]:
    """Return the addresses of the links on a page that have no words."""
    links = (link for link in page.references if link.kind is Kind.LINK)
    return [link.url for link in links if link.url and not any(map(str.isalnum, link.label.text))]


def shape_that_may_act(url: str, is_an_icon: bool = False) -> str | None:
    """Return what the addresses share that would do the same to other things, if this one may do anything.

    That is a word beside an id or a name: /job/7/frob is /job/*/frob, and /job?n=7&x=frob is /job?n=*&x=frob.
    """
    if media.is_download(url):
        return None
    segments = [segment for segment in urls.target(url).partition("?")[0].split("/") if segment]
    pairs = [parameter.partition("=") for parameter in urls.parameters(url)]
    has_an_id = _has_an_id([*segments, *(value for _, _, value in pairs)])

    shape = ["*" if _has_an_id([segment]) else segment for segment in segments]
    if not has_an_id and len(segments) > 2 and _WORD.fullmatch(segments[-1]):  # /job/printer/frob
        shape[-2] = "*"
    elif not has_an_id and is_an_icon and len(segments) == 2:  # /frob/printer
        shape[-1] = "*"
    elif not has_an_id and not pairs:
        return None

    query = [f"{name}={value if has_an_id and _WORD.fullmatch(value) else '*'}" for name, _, value in pairs]
    return shapes.with_parameters("/" + "/".join(shape), query)


def is_a_bare_status(response: HttpResponse) -> bool:
    if not response.body:
        return response.status in (202, 204, 205)
    return response.body.size <= _LONGEST_STATUS and bool(_BARE_STATUS.fullmatch(response.body.read()))


def _sends(tag: Tag) -> bool:
    if any((tag.attr(name) or "get").lower() != "get" for name in _METHOD_ATTRIBUTES):
        return True
    return any(tag.attr(name) is not None for name in _SENDING_ATTRIBUTES)


def _confirms(tag: Tag) -> bool:
    handler = (tag.attr("onclick") or "").lower()
    return "confirm" in handler or any(tag.attr(name) is not None for name in _CONFIRMING_ATTRIBUTES)
