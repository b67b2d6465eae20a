"""CSV files as people save them."""

import gzip
import io
import random
import zipfile

import openpyxl
import pytest

from ingest.files.cells import refuse_lost_id, zip_from_cell
from tallyroom_kit.blocks import plain_cell
from tallyroom_kit.errors import Invalid, TallyroomError
from tallyroom_kit.sheets import Source, csv_lines, write_rows
from tests.helpers import read_csv

COLUMNS = ("voter_id", "city", "zip")
CLEAN = 'voter_id,city,zip\n007,Cañon City,00501\nv-2,"Lee, West",10001\n'
ROWS = [("007", "Cañon City", "00501"), ("v-2", "Lee, West", "10001")]


def read(tmp_path, content, encoding="utf-8-sig"):
    (path := tmp_path / "file.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    with Source(str(path), encoding).sheet(COLUMNS) as sheet:
        values = sheet.reader(*COLUMNS)
        rows = [(line, *values(cells)) for line, cells in sheet.rows()]
    for row in rows:
        refuse_lost_id(row[1])
    return [(line, voter, city, zip_from_cell(code, "NY")) for line, voter, city, code in rows]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.rstrip(),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        gzip.compress(CLEAN.encode()),
        "sep=;\nvoter_id;city;zip\n007;Cañon City;501\nv-2;Lee, West;10001\n",
        'ZIP Code\t Voter ID \tx\tCITY\n501.0\t007\t\tCañon City\n10001\t v-2 \t"a\nb"\tLee, West\n',
        'The "2028" roll; by city,,\n\n' + CLEAN.replace("\n", ",,\n,,\n \n"),
        'voter_id,city, zip\n="007", Cañon City, \'00501\n\ufeffvoter_id,city,zip\nv-2, "Lee, West", 10001\n',
    ],
    ids=[
        "no final newline",
        "BOM and CRLF",
        "CR",
        "gzip",
        "semicolons",
        "tabs",
        "title",
        "joined and marked",
    ],
)
def test_every_way_of_saving_gives_the_same_rows(tmp_path, content):
    assert [row[1:] for row in read(tmp_path, content)] == ROWS


def test_lines_are_the_files_own(tmp_path):
    rows = read(tmp_path, 'Title\nvoter_id,city,zip,note\n\na,x,1,"two, or\nso, lines"\nb,y\n')
    assert [(row[0], row[1]) for row in rows] == [(4, "a"), (6, "b")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.encode("cp1252"), "--encoding"),
        (CLEAN.encode("utf-16"), "--encoding"),
        ("voter_id,city,zip\n".encode("utf-16-le"), "--encoding"),
        ("", "needs a header"),
        ("voter_id,town,postal\n", "lacks zip"),
        ("voter_id,city,zip,Zip Code\n", "more than one column could be zip"),
        (CLEAN + 'v-3,"Open,10001\nv-4,Shut,10001\n', "line 4: a quote"),
        (CLEAN + "x" * 200_000, "line 4: over 100,000"),
        (gzip.compress(CLEAN.encode())[:-12], "damaged gzip"),
        (CLEAN + "v-3,Lee, West,10001\n", "more cells"),
        (CLEAN + "1.23457E+11,Lee,10001\n", "rounded by a spreadsheet"),
        (CLEAN + "#N/A,Lee,10001\n", "holds #N/A"),
        (CLEAN + "v-3,Albany,122", "NY has no ZIP 00122"),
        (CLEAN + "v-3,Alb", "cut off"),
        ('voter_id,city,zip,note\na,x,1,"\nb,x,1\nc,x,1,"\n', "line 2: a quote, such as a ditto mark"),
        ('note,voter_id,city,zip\n",a,x,1\n",b,x,1\n', "line 2: a quote, such as a ditto mark"),
        (CLEAN + "City,Voter ID,ZIP\nLee,v-3,10001\n", "line 4: a second header"),
        (CLEAN + "Town,Member,ZIP\nLee,v-3,10001\n", "line 4: a second header"),
        (CLEAN + "voter_id,city,zip,rank\n", "line 4: a second header"),
        (b"PK\x03\x04 and no more", "damaged workbook or ZIP archive"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "an .xls workbook"),
    ],
    ids=range(21),
)
def test_an_ambiguous_file_gets_its_cause_named(tmp_path, content, cause):
    with pytest.raises((TallyroomError, Invalid), match=cause):
        read(tmp_path, content)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_can_be_named(tmp_path, encoding):
    assert [row[1:] for row in read(tmp_path, CLEAN.encode(encoding), encoding)] == ROWS


def test_only_zeros_that_a_zip_of_the_state_can_have_are_put_back():
    for cell, state, expected in [
        ("2134", "MA", "02134"),
        ("21341234", "Massachusetts", "021341234"),
        ("2134-1234", "MA", "02134-1234"),
        ("501-0001", "NY", "00501-0001"),
        ("601", "PR", "00601"),
        ("12", "NY", "12"),
        ("123456", "NY", "123456"),
    ]:
        assert zip_from_cell(cell, state) == expected
    for cell, state in [("1220", "NY"), ("1220712", "NY"), ("0213", "MA"), ("021", "MA"), ("902", "CA")]:
        with pytest.raises(Invalid, match="cut off"):
            zip_from_cell(cell, state)


def workbook(*sheets, formats=(), merged=None):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    for cell, number_format in formats:
        sheet[cell].number_format = number_format
    if merged:
        sheet.merge_cells(merged)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def test_a_workbook_is_read_as_it_is_shown(tmp_path):
    rows = [["Roll"], [], COLUMNS, [7, "Cañon City", 501.0], [], [2, "Lee, West", "10001"]]
    content = workbook([["Notes"]], rows, formats=[("A4", "000"), ("A6", '"v"\\-0')])
    assert read(tmp_path, content) == [(4, *ROWS[0]), (6, *ROWS[1])]
    rows_of_a_town = [COLUMNS, ["a", "Lee", 10001], ["b", None, 10001], ["c", None, 10001]]
    assert [row[2] for row in read(tmp_path, workbook(rows_of_a_town, merged="B2:B3"))] == ["Lee", "Lee", ""]
    for content, cause in [
        (workbook(rows, rows), "both have the columns"),
        (workbook([COLUMNS, [10**16, "Lee", 10001]]), "rounded"),
        (workbook([COLUMNS, ["v", "=A1", 10001]]), "#FORMULA!"),
        (workbook([COLUMNS[:2]]), "lacks zip"),
    ]:
        with pytest.raises(TallyroomError, match=cause):
            read(tmp_path, content)


def test_an_archive_is_named_as_one(tmp_path):
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        archive.writestr("roll.csv", CLEAN)
    with pytest.raises(TallyroomError, match="is a ZIP archive: unpack it"):
        read(tmp_path, saved.getvalue())


def test_written_text_stays_text_and_reads_back_the_same():
    chance = random.Random(1)
    texts = [
        "=1+1",
        "@x",
        "-5",
        *("".join(chance.choices("=+-@,;\"' aé1\n", k=5)).strip() for _ in range(3000)),
    ]
    texts = [text for text in texts if not text.startswith("'")]
    write_rows(out := io.StringIO(), [["cell", "other"], *([text, 1] for text in texts)])
    assert out.getvalue() == "cell,other\n" + "\n".join(csv_lines([texts, ["1"] * len(texts)])) + "\n"
    cells = [row["cell"] for row in read_csv(out.getvalue())]
    assert not any(cell.startswith(("=", "+", "-", "@")) for cell in cells)
    assert [plain_cell(cell) for cell in cells] == texts
    write_rows(out := io.StringIO(), [["a\x1b[2J\rb\x9b"]])
    assert out.getvalue().strip().isprintable()


@pytest.mark.parametrize(
    "content", ["voter_id;;\nv-1;;\n", "voter_id;Имя\nv-1;Anna\n", "voter_id\t\nv-1\t\n"]
)
def test_the_delimiter_is_found_when_one_column_is_enough(tmp_path, content):
    (path := tmp_path / "roll.csv").write_text(content, encoding="utf-8")
    with Source(str(path), "utf-8").sheet(["voter_id"]) as sheet:
        assert [list(sheet.reader("voter_id")(cells)) for _, cells in sheet.rows()] == [["v-1"]]


def test_a_padded_footer_is_no_voter(tmp_path):
    with pytest.raises(Invalid, match="looks like a total"):
        read(tmp_path, CLEAN + "Total: 2 voters,,\n")
    assert read(tmp_path, CLEAN + "sumner-7,,\n")[-1][1] == "sumner-7"
