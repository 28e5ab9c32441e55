import datetime
import io
import zipfile

import pytest
from openpyxl import Workbook

from elroi.errors import InputError
from elroi.squad.cases import Case, parse_cases

SHEET = "xl/worksheets/sheet1.xml"


def workbook(**sheets):
    book = Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(data := io.BytesIO())
    return data.getvalue()


def patched(data, old, new):
    with (
        zipfile.ZipFile(io.BytesIO(data)) as source,
        zipfile.ZipFile(result := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        assert old in source.read(SHEET)
        for name in source.namelist():
            archive.writestr(
                name, source.read(name).replace(old, new) if name == SHEET else source.read(name)
            )
    return result.getvalue()


ONE = workbook(Cases=[["prompt"], ["Hi"]])
FORMULA = workbook(Cases=[["prompt"], ["Hi"], ['="a"&"b"']])


def test_the_sheet_with_a_header_is_read_below_its_title():
    rows = [["Casos de março"], [], [None, "PERGUNTA ", "Esperado"], [None, "2+2?", 4.0], []]
    rows.append([None, "Quando?", datetime.datetime(2014, 3, 12)])
    assert parse_cases(workbook(Notes=[["Read me"]], Casos=rows), "c.xlsx") == [
        Case(prompt="2+2?", expected="4"),
        Case(prompt="Quando?", expected="2014-03-12"),
    ]


def test_rows_past_a_wrongly_declared_size_are_read():
    assert parse_cases(patched(ONE, b'ref="A1:A2"', b'ref="A1"'), "c.xlsx") == [Case(prompt="Hi")]


def test_a_formula_gives_its_saved_result():
    data = patched(patched(FORMULA, b'<c r="A3">', b'<c r="A3" t="str">'), b"</f>", b"</f><v>ab</v>")
    assert [case.prompt for case in parse_cases(data, "c.xlsx")] == ["Hi", "ab"]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (
            lambda: workbook(A=[["prompt"], ["a"]], B=[["input"], ["b"]]),
            "which sheet holds the cases: 'A', 'B'",
        ),
        (lambda: workbook(A=[["a", "b"]]), "row 1: There are several columns"),
        (lambda: workbook(A=[["prompt", "expected"], [None, "b"]]), "row 2: This case has no prompt"),
        (lambda: patched(ONE, b"</row>", b"<c/>" * 400_000 + b"</row>"), "Once unpacked"),
        (lambda: FORMULA, "row 3: A formula has no saved result"),
        (lambda: ONE[:-200], "not a readable Excel workbook"),
        (lambda: patched(ONE, b"</sheetData>", b"<row"), "not a readable Excel workbook"),
        (lambda: b"\xd0\xcf\x11\xe0 old", "old .xls file"),
        (lambda: patched(ONE, b"<sheetData>", b"<sheetData>" + b" " * 2**25), "Once unpacked.*10,000 cases"),
        (
            lambda: patched(ONE, b"</sheetData>", b"<row><c><v>1</v></c></row>" * 10_000 + b"</sheetData>"),
            "10,000",
        ),
    ],
)
def test_a_faulty_workbook_names_the_cause(make, message):
    with pytest.raises(InputError, match=message):
        parse_cases(make(), "c.xlsx")
