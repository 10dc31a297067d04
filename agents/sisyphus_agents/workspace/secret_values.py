"""Tells which values in a text are secret: by the name that they are given, by their place in a URL, or by shape."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.masking import is_distinct

_SECRET_NAME = re.compile(
    r"(?i:(?:token|secret|password|passwd|passphrase|credentials?|authorization|[\w.-]key|key[_-](?:base|data))"
    r"|(?:^|[_.-])(?:pass|pat|auth|salt)|_pwd?)(?:_?\d+|_(?:PROD|DEV|TEST|LIVE|STAGING))?$|^KEY$"
)
_PARTLY_SECRET_NAME = re.compile(r"(?i)(?:^|[_.-])(?:token|secret|password|api_?key)[_.-]")
# Composer and Bundler keep a login under the name of its host.
_HOST_NAME = re.compile(r"(?i)(?!BUNDLE_(?:BUILD|MIRROR|LOCAL)__)[\w.-]+(?:\.|__)(?:com|org|net|io|dev)")
_PUBLIC_NAME = re.compile(
    r"(?i)public|publishable|(?:cache|sort|primary|foreign|partition|hot)[_-]?key$|^signingkey$|^GPG_KEY$"
    r"|_(?:id|arn|name|type|sha|commit|hash|version|address|path|file|dir|image|prefix|algorithm|expir[a-z]*)$"
)
_ORDINARY = re.compile(
    r"(?i)true|false|yes|no|on|off|none|null|nil|undefined|enabled|disabled|required|optional|default|localhost"
    r"|development|production|staging|test(?:ing)?|example|dummy|secret|pass(?:word)?|change[_-]?me|placeholder"
    r"|postgres(?:ql)?|mysql|redis|root|admin|guest|user|x-oauth-basic|\d{1,7}|[\d.:]*\.[\d.:]*|[x*.]+"
    r"|your[ _-].*|<.*>|\$[A-Z_]+|.*(?:\$[({]|\{\{).*"  # a blank to fill, or a reference
    r"|(?:~|\.\.?)/.*|(?:/[a-z_.][\w.-]{0,24}){2,}|[\w./-]+\.(?:json|pem|key|txt|p12)|[a-z][a-z+]*://.*"
)
_ASSIGNED = re.compile(
    r"""(?<![\w.-])(?P<name>[A-Za-z_][\w.-]{0,80})["']?[ \t]*(?:=>|[=:](?!//))[ \t]*"""
    r"""(?=(?P<quote>["'])(?P<quoted>(?:\\.|(?!(?P=quote))[^\\]){0,8000})(?P=quote)|(?P<bare>[^\s"'][^\n]{0,4000}))"""
)
# What opens a table or a block, and a constant with more of the document behind it.
_SYNTAX = re.compile(r"""[{\[(|>][-+]?(?:$|[\s"'{\[\]}])|(?i:true|false|null|none|\d{1,7})[,;}\])"']""")
_DECLARED = tuple(
    re.compile(pattern)
    for pattern in (
        r"(?P<before><(?P<name>[\w.-]{1,80})>)(?P<value>[^<\n]{1,4000})</",  # Maven
        r'(?P<before>\b(?:key|name)="(?P<name>[\w.:-]{1,80})"\s+value=")(?P<value>[^"\n]{1,4000})"',  # .NET
        r"""(?P<before>define\(\s*["'](?P<name>\w{1,80})["'],\s*(["']))(?P<value>.{1,4000}?)\3\s*\)""",  # PHP
    )
)
# In a connection string or a URL's query.
_PARAMETER = re.compile(r"(?<![^;&?\s])(\w{1,40})=([^;&\s\"']+)")
_IN_URL = re.compile(r"://(?P<user>[^/\s:@\"']{0,300})(?::(?P<password>[^/\s\"']{1,2000}))?@")
_RUN = re.compile(r"[A-Za-z0-9]{20,}")
_NETRC = re.compile(r"(?<!\S)password[ \t]+(\S+)")
_PGPASS = re.compile(r"(?m)^(?:[^:\n#]*:){4}(.+)$")
_PRIVATE_KEY = re.compile(r"PRIVATE KEY-----([^-]{40,20000})")
_KEY_LINE = re.compile(r"(?<!\\)[A-Za-z0-9+/]{40,}")
_VENDORS = re.compile(
    r"(?:gh[pousr]_[A-Za-z0-9]{36}|github_pat_\w{60}|glpat-[\w-]{20}|sk-(?:ant|proj|or)-[\w-]{40}|npm_[A-Za-z0-9]{36}"
    r"|[sr]k_live_\w{24}|xox[abpr]-\d[\w-]{24}|pypi-AgE[\w-]{50}|hf_[A-Za-z0-9]{34}|AIza[\w-]{35})[\w-]*"
)


class Found(Data, frozen=True):
    value: str
    name: str
    before: str = ""  # with `after`, what tells a weak value from the same word elsewhere
    after: str = ""


def named(name: str, value: str, before: str = "") -> Iterator[Found]:
    """What is secret in the value of a variable, a setting or a header."""
    yield from _in_urls(value)
    for key, part in _PARAMETER.findall(value):
        yield from _by_name("password" if key.lower() == "pwd" else key, part, f"{key}=")
    yield from _by_name(name, value, before)
    if _HOST_NAME.fullmatch(name) and (login := re.fullmatch(r"(?:[\w.@-]+:)?([\w-]{12,})", value)):
        yield from [Found(login[1], name)] if _is_random(login[1]) else ()


def _by_name(name: str, value: str, before: str) -> Iterator[Found]:
    bare = re.sub(r"(?i)^(?:authorization: *)?(?:bearer|basic|token) +", "", value)
    is_secret = _SECRET_NAME.search(name) or (_PARTLY_SECRET_NAME.search(name) and _is_random(bare))
    if is_secret and not _PUBLIC_NAME.search(name) and not _ORDINARY.fullmatch(bare):
        yield Found(bare, name, before)


def in_secret_file(file_name: str, text: str) -> Iterator[Found]:
    yield from in_settings(text)
    if "env" in file_name.lower():  # there a long random part is secret under any name, as in a webhook's address
        for name, value, _ in _assignments(text):
            yield from (
                Found(run, name) for run in _RUN.findall(value) if _is_random(run) and not _PUBLIC_NAME.search(name)
            )
    if pattern := {".netrc": _NETRC, ".authinfo": _NETRC, ".pgpass": _PGPASS}.get(file_name):
        for value in pattern.findall(text):
            yield from named("password", value, "password ")
    elif len(words := text.split()) == 1 and _is_random(words[0]) and not re.search("=.|:", words[0]):
        yield Found(words[0], file_name)


def in_settings(text: str, *, is_code: bool = False) -> Iterator[Found]:
    for name, value, before in _assignments(text):
        if not is_code or before[-1] in "\"'":
            yield from named("authorization" if name.lower() == "extraheader" else name, value, before)
    yield from _in_urls(text)
    yield from by_shape(text)


def by_shape(text: str) -> Iterator[Found]:
    """What is a credential in whichever text it stands."""
    yield from (Found(token, "token") for token in _VENDORS.findall(text) if _is_random(token))
    yield from (one for one in _in_urls(text) if len(one.value) >= 16 and _is_random(one.value))
    for body in _PRIVATE_KEY.findall(text):
        yield from (Found(line, "private-key") for line in _KEY_LINE.findall(body.replace("\\n", "\n")))


def _assignments(text: str) -> Iterator[tuple[str, str, str]]:
    for found in _ASSIGNED.finditer(text):
        value = found["quoted"] if found["quote"] else re.split(r"\s+#", found["bare"])[0].strip()
        if not found["quote"] and _SYNTAX.match(value):
            continue
        if not found["quote"] and _is_random(first := re.split(r"[;,]?\s", value)[0]):
            value = first  # more follows on the line, as in `A=x; export A`
        yield found["name"], value, found[0] + (found["quote"] or "")
    for pattern in _DECLARED:
        yield from ((found["name"], found["value"], found["before"]) for found in pattern.finditer(text))


def _in_urls(text: str) -> Iterator[Found]:
    for found in _IN_URL.finditer(text):
        user, password = found["user"], found["password"]
        if password and password != user and not _ORDINARY.fullmatch(password):
            yield from (Found(form, "password", f"//{user}:", "@") for form in (password, unquote(password)))
        elif len(user) >= 16 and _is_random(user):  # a token, in the place of the user's name
            yield Found(user, "token")


def _is_random(value: str) -> bool:
    return is_distinct(value) and len(set(value)) > 7 and bool(re.search(r"\d", value) and re.search("[A-Za-z]", value))
