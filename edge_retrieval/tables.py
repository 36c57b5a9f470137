"""Read a CSV file as people and spreadsheets save it."""

import codecs
import csv
import io
import itertools
import math
import os
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from edge_retrieval.errors import InputError

SEPARATORS = ",;\t|"
# How many lines of titles and notes may stand above the header.
HEADER_SEARCH_LINES = 200

codecs.register_error("windows", lambda e: (e.object[e.start : e.end].decode("cp1252"), e.end))  # type: ignore[union-attr]


@dataclass(frozen=True)
class Row:
    """The cells of one row by column name, trimmed. A column that the file lacks is missing from `cells`."""

    file: str
    line: int
    cells: dict[str, str]

    def text(self, column: str) -> str:
        return self.cells.get(column, "")

    def number(self, column: str) -> float | None:
        """A number with a decimal point or a decimal comma; None for an empty cell."""
        if not (text := self.text(column)):
            return None
        try:
            value = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-").replace("_", " "))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.error(f"{column} is {text!r}, which is not a plain number such as 12.5")
        return value

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.file}, line {self.line}: {cause}")


def column_key(heading: str) -> str:
    """`Width (m)`, `WIDTH_M` and `width m` are one heading."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", heading).casefold())


def read_table(
    source: str | os.PathLike[str] | bytes,
    columns: Mapping[str, Sequence[str]],
    required: Sequence[str],
    name: str = "",
) -> Iterator[Row]:
    """Stream the rows of a file, or of its bytes. `columns` maps each name to the other headings that it may have.

    The header must have all the `required` columns. Titles above it, empty rows and other columns are passed over.
    """
    name = name or ("the table" if isinstance(source, bytes) else os.fspath(source))
    names = {column_key(heading): column for column, others in columns.items() for heading in (column, *others)}
    try:
        with io.BufferedReader(io.BytesIO(source)) if isinstance(source, bytes) else open(source, "rb") as file:
            # Excel saves UTF-8, UTF-16 with a byte-order mark, or Windows-1252.
            wide = file.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
            text = io.TextIOWrapper(
                file, "utf-16" if wide else "utf-8-sig", "strict" if wide else "windows", newline=""
            )
            yield from _rows(name, text, lambda heading: names.get(column_key(heading)), required)
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"{name}: is not text; save it as CSV UTF-8") from None


def _rows(
    name: str, text: Iterator[str], column_of: Callable[[str], str | None], required: Sequence[str]
) -> Iterator[Row]:
    top = list(itertools.islice(text, HEADER_SEARCH_LINES))
    header_line, separator, header = _find_header(name, top, column_of, required)
    reader = csv.reader(
        itertools.chain(top[header_line:], text), delimiter=separator, skipinitialspace=True, strict=True
    )
    line = header_line + 1
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            row = Row(name, line, {column: cell for column, cell in zip(header, cells, strict=False) if column})
            if any(cells[len(header) :]):
                raise row.error(f"has more cells than the header; put text that contains {separator!r} in quotes")
            if any(cells) and [column_of(cell) for cell in cells[: len(header)]] != header:
                yield row
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{name}, line {line}: {error}; is a quotation mark unpaired?") from None


def _find_header(
    name: str, top: list[str], column_of: Callable[[str], str | None], required: Sequence[str]
) -> tuple[int, str, list[str | None]]:
    splits = [
        (line, mark, [column_of(cell) for cell in text.split(mark)])
        for line, text in enumerate(top, 1)
        for mark in SEPARATORS
    ]
    complete = [split for split in splits if all(column in split[2] for column in required)]
    if not complete:
        raise InputError(f"{name}: has no header row that names the columns {', '.join(required)}")
    # A title may hold a column's name too, but the header holds more of them.
    line, separator, header = max(complete, key=lambda split: len(set(split[2]) - {None}))
    if twice := [column for column in header if column and header.count(column) > 1]:
        raise InputError(f"{name}, line {line}: has two columns for {twice[0]}")
    return line, separator, header
