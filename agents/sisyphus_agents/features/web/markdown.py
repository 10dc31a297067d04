"""Turns an HTML page into Markdown."""

import warnings
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin

_NOISE = "head, script, style, template, svg, iframe, nav, [aria-hidden=true], a.headerlink"


def to_markdown(data: bytes, charset: str | None, url: str) -> str:
    """Blocks."""
    import bs4
    from markdownify import ATX, MarkdownConverter

    warnings.filterwarnings("ignore", category=bs4.UnusualUsageWarning)  # they would land on the screen
    soup = bs4.BeautifulSoup(data, "lxml", from_encoding=charset)
    title = soup.title.get_text(" ", strip=True) if soup.title else ""
    if base := soup.select_one("base[href]"):
        url = _absolute(url, str(base["href"]))
    for tag in soup.select(_NOISE):
        tag.extract()
    for name, attribute in (("a", "href"), ("img", "src")):
        for tag in soup.select(f"{name}[{attribute}]"):
            tag[attribute] = _absolute(url, str(tag[attribute]))
    converter = MarkdownConverter(
        heading_style=ATX,
        bullets="-",
        escape_asterisks=False,
        escape_underscores=False,
        code_language_callback=_language,
    )
    try:
        text = converter.convert_soup(soup).strip()
    except RecursionError:  # tags that were never closed can nest thousands deep
        text = soup.get_text("\n", strip=True)
    return f"Title: {title}\n\n{text}" if title and text else text


def _absolute(base: str, link: str) -> str:
    """Empty for what cannot be fetched, such as an image that is written out in its address."""
    with suppress(ValueError):
        if (url := urljoin(base, link)).startswith(("http://", "https://")):
            return url
    return ""


def _language(pre: Any) -> str:
    classes = [name for tag in (pre, pre.code) if tag for name in tag.get("class", ())]
    return next((name.removeprefix("language-") for name in classes if name.startswith("language-")), "")
