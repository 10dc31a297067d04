"""The structural checks. Each fault says what was found, in words that are not the criterion's own."""

from typing import Literal, Self

from pydantic import ConfigDict, Field, model_validator

from sisyphus_agents.protocol.text import count, headline
from sisyphus_agents.specs.documentation.outline import MarkdownTable, folded, outline, spellings
from sisyphus_agents.specs.models import Bound, Criterion


class ContainsTable(Criterion):
    """A table that has all `columns`, in any case and order; any table where none are given."""

    check: Literal["contains-table"]

    def fault(self, draft: str) -> str | None:
        return None if _table(draft, self.columns) else _no_table(draft, self.columns)


class RowCountGte(Criterion):
    """At least `min` data rows in the first table, or the first that has `columns`."""

    check: Literal["row-count-gte"]
    min: Bound = Field()

    def fault(self, draft: str) -> str | None:
        if not (table := _table(draft, self.columns)):
            return f"{_no_table(draft, self.columns)} Its minimum of data rows is {self.min}."
        return f"{_rows(table)}; the minimum is {self.min}." if table.rows < self.min else None


class RowCountLte(Criterion):
    """At most `max` data rows in the first table, or the first that has `columns`."""

    check: Literal["row-count-lte"]
    max: Bound = Field()

    def fault(self, draft: str) -> str | None:
        if not (table := _table(draft, self.columns)):
            return f"{_no_table(draft, self.columns)} Its maximum of data rows is {self.max}."
        return f"{_rows(table)}; the maximum is {self.max}." if table.rows > self.max else None


class ContainsHeading(Criterion):
    """A heading that contains `heading` (or `text`) in any case, at `level` if that is given."""

    model_config = ConfigDict(json_schema_extra={"anyOf": [{"required": ["heading"]}, {"required": ["text"]}]})
    check: Literal["contains-heading"]

    @property
    def wanted(self) -> str:
        return self.heading or self.text or ""

    @model_validator(mode="after")
    def _names_a_heading(self) -> Self:
        if not self.wanted:
            raise ValueError("contains-heading needs `heading` (or `text`)")
        return self

    def fault(self, draft: str) -> str | None:
        headings, wanted = outline(draft).headings, spellings(self.wanted)
        if any(self.level in (None, one.level) and name in folded(one.text) for one in headings for name in wanted):
            return None
        found = _some([f"{'#' * one.level} {one.text}" for one in headings]) or "none"
        where = f" at level {self.level}" if self.level else ""
        line = f"{'#' * (self.level or 2)} {self.wanted}"
        return f'No heading{where} contains "{self.wanted}" (found: {found}). Add one, such as "{line}".{_code(draft)}'


class WordCountGte(Criterion):
    """At least `min` words of prose and headings."""

    check: Literal["word-count-gte"]
    min: Bound = Field()

    def fault(self, draft: str) -> str | None:
        return f"{_words(draft)}; the minimum is {self.min}. Say more." if outline(draft).words < self.min else None


class WordCountLte(Criterion):
    """At most `max` words of prose and headings."""

    check: Literal["word-count-lte"]
    max: Bound = Field()

    def fault(self, draft: str) -> str | None:
        return f"{_words(draft)}; the maximum is {self.max}. Shorten it." if outline(draft).words > self.max else None


CHECKS = (ContainsTable, RowCountGte, RowCountLte, ContainsHeading, WordCountGte, WordCountLte)


def _table(draft: str, columns: tuple[str, ...] | None) -> MarkdownTable | None:
    return next((table for table in outline(draft).tables if not table.lacks(columns or ())), None)


def _no_table(draft: str, columns: tuple[str, ...] | None) -> str:
    header = f" with the header row | {' | '.join(columns)} |" if columns else ""
    if tables := outline(draft).tables:
        nearest = min(tables, key=lambda table: len(table.lacks(columns or ())))
        lacking = _some(nearest.lacks(columns or ()))
        return f"The table with the columns {_some(nearest.columns)} lacks {lacking}. Write it{header}."
    return f"No table was found. Add a Markdown table{header}, and a |---| row under its header.{_code(draft)}"


def _rows(table: MarkdownTable) -> str:
    return f"The table with the columns {_some(table.columns)} has {count(table.rows, 'data row')}"


def _words(draft: str) -> str:
    return f"Outside code and tables the text has {count(outline(draft).words, 'word')}"


def _code(draft: str) -> str:
    return " Nothing inside a code block counts." if outline(draft).has_code else ""


def _some(names: list[str]) -> str:
    return headline(", ".join(f'"{name}"' for name in names), 300)
