"""Turns a sheet of an xlsx workbook into CSV."""

import csv
import warnings
from collections.abc import Iterator
from datetime import datetime, time
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZipFile

import openpyxl

from okaeri.errors import InputError
from okaeri.tasks.ingest.delimited import find_header
from okaeri.tasks.ingest.origin import Origin

_LARGEST = 10**9


def sheet_to_csv(origin: Origin, workbook: Path, label: str, out: Path) -> None:
    """Write the first of the sheets whose header fits best."""
    try:
        with workbook.open("rb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            archive = ZipFile(file)
            if "[Content_Types].xml" not in archive.namelist():
                raise InputError(f"{label} is a zip archive and no xlsx workbook. Unpack it.")
            if sum(member.file_size for member in archive.infolist()) > _LARGEST:
                raise InputError(f"{label} unpacks to more than 1 GB. Save it as CSV.")
            sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
            sheet = max(sheets, key=lambda sheet: find_header(origin, _rows(sheet))[0][0])
            rows = list(_rows(sheet))
            if place := _uncalculated_cell(file, sheet):
                raise InputError(
                    f"{label}, cell {place}: a formula has no saved result. Open the workbook in a "
                    "spreadsheet program and save it, or export values instead of formulas."
                )
    except InputError:
        raise
    except Exception:  # A damaged archive fails in a dozen ways, none with a useful message.
        raise InputError(
            f"{label} is cut short, or is not an xlsx workbook. Save it again, as xlsx or CSV."
        ) from None
    width = max(map(len, rows), default=0)
    with out.open("w", encoding="utf-8", newline="") as text:
        csv.writer(text, lineterminator="\n").writerows(
            row + [""] * (width - len(row)) for row in rows
        )


def _uncalculated_cell(file: BinaryIO, values: Any) -> str | None:
    """Return the address of the first formula that the writing program never calculated."""
    # A formula whose result is the empty text has the type `str`.
    blank = {
        cell.coordinate
        for row in values.iter_rows()
        for cell in row
        if cell.value is None and cell.data_type == "n" and hasattr(cell, "coordinate")
    }
    if not blank:
        return None
    formulas = openpyxl.load_workbook(file, read_only=True)[values.title]
    formulas.reset_dimensions()
    cells = (cell for row in formulas.iter_rows() for cell in row if cell.data_type == "f")
    return next((cell.coordinate for cell in cells if cell.coordinate in blank), None)


def _rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Some programs write them wrong.
    return ([_text(cell) for cell in row] for row in sheet.iter_rows())


def _text(cell: Any) -> str:
    match cell.value:
        case None:
            return ""
        case datetime() as timestamp if (
            timestamp.time() == time.min and "h" not in cell.number_format.lower()
        ):
            return str(timestamp.date())
        case int() | float() as number if abs(number) >= 10**15:
            return f"{number:E}"  # A spreadsheet has already lost the last digits.
        case int() as number if set(cell.number_format) == {"0"}:
            return str(number).zfill(len(cell.number_format))
        case value:
            return str(value).replace("\r\n", "\n").replace("\r", "\n")
