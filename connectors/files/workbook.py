"""A sheet of an Excel workbook as the text of a CSV file, so that it is judged as one."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

from streamgl.connectors.notes import listing, quote
from streamgl.errors import InputError
from streamgl.inputs.limits import require_memory

_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_NO_DATE = "1899-12-31 "  # before a time of day alone
_ROWS_OF_A_TABLE = 15  # a sheet with fewer is notes, beside one with more
_LAST_CELL = re.compile(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"')
_CELL_BYTES = 32
_ROWS_AT_ONCE = 10_000


def may_be_workbook(start: bytes) -> bool:
    return start.startswith((b"PK\x03\x04", _OLD_EXCEL))


def sheet_text(place: str, content: bytes, wanted: str | None) -> Iterator[str]:
    """Whole lines, one for each row of the sheet called `wanted`, or else of the only sheet with a table."""
    import pyarrow as pa
    import pyarrow.compute as pc

    _check_archive(place, content)
    try:
        import fastexcel
    except ImportError:
        raise InputError(f"{place} is a workbook, which needs: pip install 'streamgl[excel]'") from None
    try:
        workbook = fastexcel.read_excel(content)
        sheet = _choose(place, workbook, wanted)
        # As text, numbers are cut to nine decimals. As numbers, dates and words are lost.
        texts, numbers = sheet.to_arrow(), _load(workbook, sheet.name, "float").to_arrow()
    except fastexcel.FastExcelError as error:
        raise InputError(f"{place} cannot be read as a workbook: {str(error).splitlines()[0]}") from None
    columns = []
    for text, number in zip(texts.columns, numbers.columns, strict=True):
        is_fraction = pc.match_substring_regex(text, r"^-?(0|\d+\.\d+)$")
        exact = pc.coalesce(pc.if_else(is_fraction, number.cast(pa.string()), text), text)
        columns.append(pc.replace_substring(exact, _NO_DATE, ""))
    for start in range(0, texts.num_rows, _ROWS_AT_ONCE):
        rows = zip(*(column.slice(start, _ROWS_AT_ONCE).to_pylist() for column in columns), strict=True)
        csv.writer(lines := io.StringIO(), lineterminator="\n").writerows(rows)
        yield lines.getvalue().replace("\r", " ")


def _check_archive(place: str, content: bytes) -> None:
    if content.startswith(_OLD_EXCEL):
        return
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        members = archive.infolist()
        starts = [archive.open(member).read(2000) for member in members if "worksheets/" in member.filename]
    except (zipfile.BadZipFile, zlib.error):
        raise InputError(f"{place} is a damaged workbook or zip file") from None
    if not any(member.filename.startswith(("xl/", "content.xml")) for member in members):
        raise InputError(f"{place} is a zip file; unpack it, or save its table as CSV")
    size = 4 * sum(member.file_size for member in members)
    for letters, n_rows in _LAST_CELL.findall(b"".join(starts)):  # a sheet is laid out whole, gaps and all
        size += (
            _CELL_BYTES * int(n_rows) * sum((letter - 64) * 26**at for at, letter in enumerate(letters[::-1]))
        )
    require_memory(size, f"the sheets of {place}", "save the table as CSV")


def _load(workbook: Any, name: str, kind: str = "string") -> Any:
    return workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind)


def _choose(place: str, workbook: Any, wanted: str | None) -> Any:
    names: list[str] = workbook.sheet_names
    if wanted is not None:
        numbers = [str(number + 1) for number in range(len(names))]
        for spellings in [name.casefold() for name in names], numbers:
            if (folded := str(wanted).casefold()) in spellings:
                return _load(workbook, names[spellings.index(folded)])
        raise InputError(f"{place} has no sheet {quote(wanted)}; it has {listing(names, 12)}")
    sheets = [_load(workbook, name) for name in names]
    filled = [sheet for sheet in sheets if sheet.visible == "visible" and sheet.height] or sheets[:1]
    tables = [sheet for sheet in filled if sheet.height >= _ROWS_OF_A_TABLE and sheet.width > 1] or filled
    if len(tables) > 1:
        shown = listing((sheet.name for sheet in tables), 12)
        raise InputError(
            f"{place} has tables on the sheets {shown}; choose one, as in --sheet {quote(tables[0].name)}"
        )
    return tables[0]
