"""The one classifier of names. It judges variables, keys in settings, files and folders by the words in them."""

import functools
import os
import re
from enum import Enum

TEMPLATES = (".example", ".sample", ".template", ".dist")


class Secrecy(Enum):
    """What a name says about the value under it."""

    PLAIN = "plain"  # HOST, MAX_TOKENS, TOKEN_URL
    POSSIBLE = "possible"  # API_KEY_WORK, PASSWORD_HASHER: only the value can tell
    SECRET = "secret"  # DBPASS, apiKey


def _set_of(words: str) -> frozenset[str]:
    return frozenset(words.split())


_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# These count at the end of a longer word too, as in PGPASSWORD.
_SECRET_ENDING = re.compile(
    r"(?:pass(?:w(?:or)?d|phrase|code)s?|secrets?|credentials?|creds|tokens?|keys?|pass|pwd|psw|pswd|pw)$"
)
_SECRET_WORDS = _set_of("auth authorization cred pat salt pepper psk jwt bearer cookie mnemonic")
_LOOKALIKES = _set_of(
    "bypass compass encompass surpass trespass overpass underpass lowpass highpass bandpass multipass renderpass"
    " subpass askpass oldpwd monkey donkey turkey hockey jockey whiskey hotkey hotkeys signingkey"
)
# The words that make the next one mean something else.
_OTHER_SENSES = {
    "key": _set_of(
        "cache sort primary foreign partition hot row group map lookup object storage config idempotency routing"
        " shortcut meta gpg"
    ),
    "token": _set_of(
        "max min num total input output prompt completion context thinking budget eos bos pad unk sep cls stop design"
    ),
    "pass": _set_of("first second last one two single multi render shadow low high band by must"),
}
# A last word that makes the value a fact about a secret, such as where it is kept.
_DESCRIPTIONS = _set_of(
    "id arn name type kind sha commit hash version address path file dir folder image prefix algorithm alg header"
    " url uri endpoint host port sock socket user username email issuer audience domain provider method mode backend"
    " store ttl timeout expiry expires expiration lifetime seconds minutes days length size limit count rate budget"
    " enabled disabled required through field label policy secure samesite"
)
# A last word that only says which of several secrets this is.
_VARIANTS = _set_of("prod production dev development test live staging local old new value base data b hex")
_SWITCHES = _set_of("use enable disable is has require skip show")

_SETTINGS_SUFFIXES = _set_of(
    ".env .json .jsonc .json5 .yml .yaml .toml .ini .cfg .cnf .conf .config .properties .xml .plist .xcconfig .txt"
    " .hcl .tfvars .tfstate .sh .bash .zsh .fish .ps1 .bat .cmd .mk .vars .local .http"
)
_SETTINGS_WORDS = _set_of("env environment settings config conf local vars")
_SECRET_FILE = re.compile(
    r"\.(?:env|envrc|secrets?)(?:[._-].*)?|.*\.(?:env|tfvars|key|pem)|id_(?:rsa|dsa|ecdsa|ed25519)"
    r"|\.(?:npmrc|pypirc|netrc|authinfo|pgpass|flaskenv|dev\.vars|yarnrc|yarnrc\.yml|git-credentials)"
    r"|(?:secrets?|credentials)\.(?:json|ya?ml|toml|ini)",
    re.IGNORECASE,
)


@functools.lru_cache(maxsize=4096)
def secrecy_of(name: str) -> Secrecy:
    """Judge the name of a variable, a setting or a header."""
    if name in ("PWD", "key", "Key", "keys"):  # the working folder, and half of any pair
        return Secrecy.PLAIN
    words = _words_of(name)
    while len(words) > 1 and words[-1] in _VARIANTS:
        words.pop()
    secret_at = [index for index in range(len(words)) if _is_secret_word(words, index)]
    if not secret_at or (words[0] in _SWITCHES and len(words) > 1):
        return Secrecy.PLAIN
    if words[-3:] == ["access", "key", "id"]:  # half of a login, and of no use without the other half
        return Secrecy.POSSIBLE
    if words[-1] in _DESCRIPTIONS:
        return Secrecy.PLAIN
    if secret_at[-1] == len(words) - 1 and words[-1] not in ("tokens", "keys"):
        return Secrecy.SECRET
    return Secrecy.POSSIBLE


def may_be_secret(name: str) -> bool:
    """Judge a name where the value is better hidden in case of doubt."""
    return secrecy_of(name) is not Secrecy.PLAIN


def is_public(name: str) -> bool:
    """Say whether a name declares that its value is no secret, however random that looks."""
    words = _words_of(name)
    if not words:
        return False
    is_address = words[-1] in ("url", "uri", "endpoint")  # a webhook's address holds its token
    return _is_published(words) or (words[-1] in _DESCRIPTIONS and not is_address)


def is_secret_file(name: str) -> bool:
    """Say whether files of this name are made to hold secrets, whether git ignores them or not."""
    return bool(_SECRET_FILE.fullmatch(name))


def is_named_like_a_secret(file_name: str) -> bool:
    """Say whether a file's name speaks of a secret, as `api-key.txt` does."""
    words = _words_of(file_name)
    return any(_is_secret_word(words, index) for index in range(len(words)))


def is_secrets_folder(name: str) -> bool:
    """Say whether a folder's name is one word for secrets, such as `.secrets` or `credentials`."""
    words = _words_of(name)
    return words == ["private"] or (len(words) == 1 and _is_secret_word(words, 0))


def may_hold_settings(file_name: str) -> bool:
    """Say whether a file could be one of settings or secrets, by its name."""
    suffix = os.path.splitext(file_name)[1].lower()
    if file_name.startswith(".") or not suffix or suffix in _SETTINGS_SUFFIXES or is_secret_file(file_name):
        return True
    return not _SETTINGS_WORDS.isdisjoint(_words_of(file_name)) or is_named_like_a_secret(file_name)


def _words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def _is_published(words: list[str]) -> bool:
    return "public" in words or "publishable" in words


def _is_secret_word(words: list[str], index: int) -> bool:
    word = words[index]
    if word in _SECRET_WORDS:
        return True
    ending = _SECRET_ENDING.search(word)
    if not ending or word in _LOOKALIKES:
        return False
    noun = ending[0] if ending[0] == "pass" else ending[0].removesuffix("s")
    if noun in ("key", "token") and _is_published(words):
        return False
    word_before = word[: ending.start()] or (words[index - 1] if index else "")
    return word_before not in _OTHER_SENSES.get(noun, ())
