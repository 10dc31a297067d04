"""Tells which values in a text are secret: by the name that they are given, by their place in a URL, or by shape."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.secret_forms import is_distinct, is_scrambled
from sisyphus_agents.protocol.secret_names import Secrecy, is_public, secrecy_of

# Composer and Bundler keep a login under the name of its host.
_HOST_NAME = re.compile(r"(?i)(?!BUNDLE_(?:BUILD|MIRROR|LOCAL)__)[\w.-]+(?:\.|__)(?:com|org|net|io|dev)")
_HOST_LOGIN = re.compile(r"(?:[\w.@-]+:)?([\w-]{12,})")
_SCHEME = re.compile(r"(?i)^(?:authorization: *)?(?:bearer|basic|token) +")
_ORDINARY = re.compile(
    r"(?i)true|false|yes|no|on|off|none|null|nil|undefined|enabled|disabled|required|optional|default|localhost"
    r"|development|production|staging|test(?:ing)?|example|dummy|secret|pass(?:word)?|change[_-]?me|placeholder"
    r"|postgres(?:ql)?|mysql|redis|root|admin|guest|user|x-oauth-basic|\d{1,7}|[\d.:]*\.[\d.:]*|[x*.]+|your[ _-].*"
    r"|(?:~|\.\.?)/.*|(?:/[a-z_.][\w.-]{0,24}){2,}|[\w./-]+\.(?:json|pem|key|txt|p12)|[a-z][a-z+]*://.*"
)
_PLACEHOLDER = re.compile(
    r"""
      \$?\{\{[^{}]*\}\} | <%[^<>]*%> | ^(?:\$?\{\{|<%=)(?:[ ].*)?$   # Jinja, GitHub Actions, ERB, perhaps cut short
    | [$#%]?\{[ ]*[$@]?[A-Za-z_][\w.\[\]()'"!:=?,>| -]*\}      # ${NAME}, #{name}, {settings.name}
    | [$\\]\([A-Za-z_][\w./~'"|$ -]*\) | ^`.+`$                # a command's output, and Swift's \(name)
    | \{\d?\} | %\(\w+\)[sr] | (?<!\w)%[sv](?!\w)              # the fields of a format
    | %[A-Za-z_]\w{2,}%                                        # Windows' variables
    | (?<![\w$])\$(?:env:)?(?:[A-Z_][A-Z\d_]*|[A-Za-z]+\d?|[A-Za-z]\w*_\w*|\d)(?:(?:\.|->)\w+)*(?!\w)  # $NAME
    | <[A-Za-z][\w .-]*> | \[[A-Za-z][\w .-]*\] | ^@\w+@$ | ^__\w+__$  # a blank to fill in
    """,
    re.VERBOSE,
)
_AROUND_A_PLACEHOLDER = re.compile(r"[A-Za-z_.:/;,} -]*")
_WITH_DEFAULT = re.compile(r"\$\{\w+:?[-=](?P<default>[^{}]+)\}")
_NAME_AND_SIGN = re.compile(
    r"""(?<![\w.-])(?P<name>[A-Za-z_][\w.-]{0,80})["']?\]?[ \t]*(?:=>|[:?]=|[=:](?!//))[ \t]*"""
)
_QUOTED = re.compile(r"""(?P<quote>["'])(?P<value>(?:\\.|(?!(?P=quote))[^\\]){0,8000})(?P=quote)""")
_REST_OF_LINE = re.compile(r"""[^\s"'][^\n]{0,4000}""")
_ONE_WORD = re.compile(r"""[^\s"',;]{1,4000}""")
# What opens a table or a block, and a constant with more of the document behind it.
_SYNTAX = re.compile(r"""[{\[(|>][-+]?(?:$|[\s"'{\[\]}])|(?i:true|false|null|none|\d{1,7})[,;}\])"']""")
_DECLARED = tuple(
    re.compile(pattern)
    for pattern in (
        r"<(?P<name>[\w.-]{1,80})>(?P<value>[^<\n]{1,4000})</",  # Maven
        r"<key>(?P<name>[\w.-]{1,80})</key>\s*<string>(?P<value>[^<\n]{1,4000})</",  # Apple
        r'\b(?:key|name)="(?P<name>[\w.:-]{1,80})"\s+value="(?P<value>[^"\n]{1,4000})"',  # .NET
        r"""define\(\s*["'](?P<name>\w{1,80})["'],\s*(["'])(?P<value>.{1,4000}?)\2\s*\)""",  # PHP
        r"""\bname"?: *"?(?P<name>\w{1,80})"?,?\s+"?value"?: *["']?(?P<value>[^\s"']{1,4000})""",  # Kubernetes
        r"""\b(?:setenv|set +-\w+) +(?P<name>\w{1,80}) +["']?(?P<value>[^\s"']{1,4000})""",  # csh and fish
    )
)
_PRINTED_VARIABLE = re.compile(r"""(?<![\w$.=])(?P<name>[A-Z][A-Z\d_]*)=["']?(?P<value>[^\s"'()]{8,4000})(?![^\s"'])""")
# In a connection string or a URL's query.
_PARAMETER = re.compile(r"(?<![^;&?\s])(\w{1,40})=([^;&\s\"']+)")
_IN_URL = re.compile(r"://(?P<user>[^/\s:@\"']{0,300})(?::(?P<password>[^/\s\"']{1,2000}))?@")
_RUN = re.compile(r"[A-Za-z0-9]{20,}")
_NETRC = re.compile(r"(?<!\S)password[ \t]+(\S+)")
_PGPASS = re.compile(r"(?m)^(?:[^:\n#]*:){4}(.+)$")
_PASSWORD_FILES = {".netrc": _NETRC, ".authinfo": _NETRC, ".pgpass": _PGPASS}
_PRIVATE_KEY = re.compile(r"PRIVATE KEY-----([^-]{40,20000})")
_KEY_LINE = re.compile(r"(?<!\\)[A-Za-z0-9+/]{40,}")
_VENDORS = re.compile(
    r"(?:gh[pousr]_[A-Za-z0-9]{36}|github_pat_\w{60}|glpat-[\w-]{20}|sk-(?:ant|proj|or)-[\w-]{40}|npm_[A-Za-z0-9]{36}"
    r"|[sr]k_live_\w{24}|xox[abpr]-\d[\w-]{24}|pypi-AgE[\w-]{50}|hf_[A-Za-z0-9]{34}|AIza[\w-]{35})[\w-]*"
)


class Found(Data, frozen=True):
    value: str
    name: str
    is_public_elsewhere: bool = False  # the same word is in plain view, as the user's name is in `app:app@host`


class _Assignment(Data, frozen=True):
    name: str
    value: str
    is_quoted: bool


def is_secret_variable(name: str, value: str) -> bool:
    """Say whether a variable is kept from commands. A weak password is one too."""
    secrecy = secrecy_of(name)
    if secrecy is Secrecy.SECRET or (secrecy is Secrecy.POSSIBLE and not _ORDINARY.fullmatch(value)):
        return True
    return any(url["password"] for url in _IN_URL.finditer(value)) or any(_in_parameters(value))


def named(name: str, value: str) -> Iterator[Found]:
    """Yield what is secret in the value of a variable, a setting or a header."""
    yield from _in_urls(value)
    yield from _in_parameters(value)
    yield from _by_name(name, value)
    login = _HOST_LOGIN.fullmatch(value) if _HOST_NAME.fullmatch(name) else None
    if login and _is_random(login[1]):
        yield Found(login[1], name)


def in_secret_file(file_name: str, text: str) -> Iterator[Found]:
    """Yield the secrets of a file that is there to hold some."""
    yield from in_settings(text)
    if "env" in file_name.lower():
        yield from _random_parts(text)
    words = text.split()
    if file_name in _PASSWORD_FILES:
        for value in _PASSWORD_FILES[file_name].findall(text):
            yield from named("password", value)
    elif len(words) == 1 and _is_random(words[0]) and not re.search("=.|:", words[0]):
        yield Found(words[0], file_name)


def in_settings(text: str, *, is_code: bool = False) -> Iterator[Found]:
    """Yield the secrets of a file of settings. In code, only what stands in quotes is a value."""
    for assignment in _assignments(text):
        if assignment.is_quoted or not is_code:
            yield from named(assignment.name, assignment.value)
    yield from _in_urls(text)
    yield from by_shape(text)


def by_shape(text: str) -> Iterator[Found]:
    """Yield what is a credential in whichever text it stands."""
    yield from (Found(token, "token") for token in _VENDORS.findall(text) if _is_random(token))
    yield from (found for found in _in_urls(text) if len(found.value) >= 16 and _is_random(found.value))
    for body in _PRIVATE_KEY.findall(text):
        yield from (Found(line, "private-key") for line in _KEY_LINE.findall(body.replace("\\n", "\n")))


def in_printed_variables(text: str) -> Iterator[Found]:
    """Yield the random values that a program printed as lines of an env file, such as `API_KEY=…`."""
    for line in _PRINTED_VARIABLE.finditer(text):
        if _is_random(line["value"]):
            yield from _by_name(line["name"], line["value"])


def _by_name(name: str, value: str) -> Iterator[Found]:
    secrecy = secrecy_of(name)
    if secrecy is Secrecy.PLAIN:
        return
    value = _SCHEME.sub("", value)
    if reference := _WITH_DEFAULT.fullmatch(value):
        value = reference["default"]
    if (secrecy is Secrecy.SECRET or _is_random(value)) and _could_be_secret(value):
        yield Found(value, name)


def _in_parameters(text: str) -> Iterator[Found]:
    for name, value in _PARAMETER.findall(text):
        # In a connection string, PWD is not the working folder.
        yield from _by_name("pwd" if name == "PWD" else name, value)


def _in_urls(text: str) -> Iterator[Found]:
    """Yield the passwords and tokens that stand before the `@` of the addresses in a text."""
    for url in _IN_URL.finditer(text):
        user, password = url["user"], url["password"]
        if user.count("{") > user.count("}") and _is_placeholder(f"{user}:{password}"):
            continue  # the colon lies inside a placeholder, as in `${USER:-app}`
        if password and password != user and _could_be_secret(password):
            yield Found(password, "password")
            yield Found(unquote(password), "password")
        elif len(user) >= 16 and _is_random(user) and _could_be_secret(user):  # a token, in the place of a name
            yield Found(user, "token")
        elif password == user and is_distinct(user) and _could_be_secret(user):
            yield Found(user, "password", is_public_elsewhere=True)


def _random_parts(text: str) -> Iterator[Found]:
    """In an env file a long random part is secret under any name, as in a webhook's address."""
    for assignment in _assignments(text):
        if not is_public(assignment.name):
            runs = _RUN.findall(assignment.value)
            yield from (Found(run, assignment.name) for run in runs if _is_random(run))


def _assignments(text: str) -> Iterator[_Assignment]:
    yield from _signed_assignments(text)
    for pattern in _DECLARED:
        for found in pattern.finditer(text):
            is_quoted = text[found.start("value") - 1] in "\"'"
            yield _Assignment(found["name"], found["value"], is_quoted)


def _signed_assignments(text: str) -> Iterator[_Assignment]:
    """Yield each `name = value` and `name: value`.

    The first unquoted value of a line runs to its end. Later ones are one word each, which keeps a long line cheap.
    """
    line_end = word_end = 0
    for found in _NAME_AND_SIGN.finditer(text):
        start = found.end()
        if quoted := _QUOTED.match(text, start):
            yield _Assignment(found["name"], quoted["value"], is_quoted=True)
        elif start >= line_end and (rest := _REST_OF_LINE.match(text, start)):
            line_end = rest.end()
            yield _Assignment(found["name"], _unquoted_value(rest[0]), is_quoted=False)
        elif start >= word_end and (word := _ONE_WORD.match(text, start)):
            word_end = word.end()
            yield _Assignment(found["name"], _unquoted_value(word[0]), is_quoted=False)


def _unquoted_value(rest_of_line: str) -> str:
    value = re.split(r"\s+#", rest_of_line)[0].strip()
    if _SYNTAX.match(value):
        return ""
    first_word = re.split(r"[;,]?\s", value)[0]
    return first_word if _is_random(first_word) else value  # more may follow, as in `A=x; export A`


def _could_be_secret(value: str) -> bool:
    return bool(value) and not _ORDINARY.fullmatch(value) and not _is_placeholder(value)


def _is_placeholder(value: str) -> bool:
    """Say whether a value stands for another. A generated password may hold `{a}` by chance, among much else."""
    rest = _PLACEHOLDER.sub("", value)
    if rest == value or not _AROUND_A_PLACEHOLDER.fullmatch(rest):
        return False
    if not is_scrambled(value):
        return True
    has_name = "_" in value or value.startswith("${")  # as `{s3_db2_pw}` has
    return has_name and not any(map(str.isalpha, rest))


def _is_random(value: str) -> bool:
    if not is_distinct(value) or len(set(value)) <= 7:
        return False
    return bool(re.search(r"\d", value) and re.search("[A-Za-z]", value))
