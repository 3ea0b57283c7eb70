"""The first visible sheet with numbers in an .xlsx workbook, which is read as a CSV file is."""

import csv
import io
import re
from dataclasses import replace
from functools import reduce
from xml.etree.ElementTree import fromstring, iterparse

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from nnviz.core.errors import UserError
from nnviz.files import limits
from nnviz.files.archive import Archive
from nnviz.files.signals import delimited
from nnviz.files.signals.cells import kind_of
from nnviz.files.signals.table import ReadOptions, Row, Table
from nnviz.files.source import Source, parsing


def read(data: bytes, options: ReadOptions) -> Table:
    archive = Archive(Source(data))
    limits.check_workbook(sum(each.file_size for each in archive.members.values()))
    with parsing("the workbook", CalamineError):
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for name in (s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible):
            uncalculated = _survey(archive, name)
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            values = sheet.to_python(skip_empty_area=False)
            rows = [[_text(value, options.decimal or ".") for value in row] for row in values]
            for row, column in uncalculated.values():
                if row <= len(rows) and column <= len(rows[0]):
                    rows[row - 1][column - 1] = ""
            if any("number" in map(kind_of, row) for row in rows[: delimited.HEAD_LINES]):
                break
        else:
            raise UserError("There are no numbers in the workbook, or only uncalculated formulas.")
    text, gaps = io.StringIO(newline=None), _fill_gaps(rows)
    csv.writer(text).writerows(row if any(row) else [] for row in rows)
    text.seek(0)
    table = delimited.read(text, replace(options, separator=","))
    del table.choices["separator"]
    table.note("These rows are empty, and are read as gaps", gaps)
    table.note("These formulas were never calculated, and are read as gaps", list(uncalculated))
    table.note("Only one sheet is read, and not", [n for n in book.sheet_names if n != name])
    return table


def _fill_gaps(rows: list[Row]) -> list[int]:
    """In a sheet of one column, write nan into each empty cell of the data. Gives their rows."""
    columns = [at for at, column in enumerate(zip(*rows, strict=True)) if any(column)]
    if len(columns) > 1:
        return []
    column = [row[columns[0]] for row in rows]
    places = range(len(rows))
    first, last = (
        next(at for at in order if kind_of(column[at]) == "number")
        for order in (places, reversed(places))
    )
    # The data starts below its name, if it has one.
    start = max((at for at in range(first) if kind_of(column[at]) == "text"), default=first)
    gaps = [at for at in range(start, last) if not column[at]]
    for at in gaps:
        rows[at][columns[0]] = "nan"
    return [at + 1 for at in gaps]


def _survey(archive: Archive, name: str) -> dict[str, tuple[int, int]]:
    """Check a sheet's extent, which calamine allocates at once, and find uncalculated formulas."""

    def xml(path: str) -> bytes:
        path = "xl/" + path.removeprefix("/xl/")
        return bytes(archive.whole(path)) if path in archive.members else b"<absent/>"

    book, links = fromstring(xml("workbook.xml")), fromstring(xml("_rels/workbook.xml.rels"))
    sheet = next(each for each in book.iterfind(".//{*}sheet") if each.get("name") == name)
    link = next(value for key, value in sheet.items() if key.endswith("}id"))
    target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
    lengths = [len("".join(each.itertext())) for each in fromstring(xml("sharedStrings.xml"))]
    # Programs that cannot calculate write 0 or nothing, and ask for a calculation on opening.
    no_result = ("", "0") if book.find("{*}calcPr[@fullCalcOnLoad]") is not None else ("",)
    formulas, row, height, width, characters = {}, 0, 0, 0, 0
    for _, element in iterparse(io.BytesIO(xml(target))):
        if element.tag.endswith("}row"):
            row, column = int(element.get("r", row + 1)), 0
            for cell in element:
                letters = (place := cell.get("r", "")).rstrip("0123456789")
                column = reduce(lambda n, c: 26 * n + ord(c) - 64, letters, 0) or column + 1
                if len(cell):  # A cell that has only a style takes no room.
                    height = max(height, int(place[len(letters) :] or row))
                    width = max(width, column)
                value, kind = cell.findtext("{*}v", ""), cell.get("t")
                characters += lengths[int(value or 0)] if kind == "s" else 0
                if kind != "str" and value in no_result and cell.find("{*}f") is not None:
                    formulas[place] = row, column
            element.clear()
    limits.check_table(height - delimited.HEAD_LINES, width)
    limits.check_workbook(characters)
    return formulas


def _text(value: object, mark: str) -> str:
    if isinstance(value, float):
        # A fourth decimal keeps 1.234 from being taken for a thousand and more.
        return re.sub(r"\.\d{3}$", r"\g<0>0", repr(value)).removesuffix(".0").replace(".", mark)
    return str(value)
