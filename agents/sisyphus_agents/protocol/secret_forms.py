"""What a secret value looks like: whether it could turn up by chance, and how programs encode it."""

import base64
import html
import json
import re
from urllib.parse import quote, quote_plus

_SHORTEST = 8
_LONGEST_WORD = 11
_WORD = re.compile(r"[A-Za-z][a-z_-]*|[A-Z_-]+")
_CHANGE_OF_KIND = re.compile(r"[a-z](?=[A-Z0-9])|[A-Z](?=[0-9])|[0-9](?=[A-Za-z])")


def is_distinct(value: str) -> bool:
    """Say whether a value is unlikely to turn up by chance, as a short value or a plain word would."""
    return len(value) > _LONGEST_WORD or (len(value) >= _SHORTEST and not _WORD.fullmatch(value))


def is_scrambled(text: str) -> bool:
    """Say whether digits, capitals and small letters take turns too often for anything that people write."""
    changes = len(_CHANGE_OF_KIND.findall(text))
    return changes >= 3 and changes * 6 >= len(text)


def encoded_forms(value: str) -> list[str]:
    """Return the value, and what it becomes in a URL, JSON, HTML, a shell's quotes, hex and base64."""
    forms = [value, quote(value, safe=""), quote(value), quote_plus(value)]
    forms += [json_escaped(value), json_escaped(value).replace("/", "\\/"), json.dumps(value)[1:-1]]
    forms += [html.escape(value), html.escape(value, quote=False), value.replace("'", "'\\''")]
    forms.append(value.encode().hex())
    for form in _base64_forms(value.encode()):
        forms += [form, form.replace("+", "-").replace("/", "_")]
    return list(dict.fromkeys(forms))


def json_escaped(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


def _base64_forms(data: bytes) -> list[str]:
    """Return the characters that the data alone decides, for each of its three places in a group of bytes."""
    forms = []
    for bytes_before, first in ((0, 0), (1, 2), (2, 3)):
        encoded = base64.b64encode(bytes(bytes_before) + data).decode()
        end = (bytes_before + len(data)) * 8 // 6
        forms.append(encoded[first:end])
    return forms
