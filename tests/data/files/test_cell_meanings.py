"""Rows that are not people, and cells that are not what their text suggests."""

import struct
import zipfile
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
import xlsxwriter
import xlwt
from polars.testing import assert_frame_equal

import farr
from farr.data.files import delimited
from farr.data.files.cells import typed
from farr.data.files.layout import summary_rows

pytestmark = pytest.mark.usefixtures("quiet")
STATISTICS = {
    "mean": np.mean,
    "sd": lambda x: np.std(x, ddof=1),
    "min": np.min,
    "max": np.max,
    "median": np.median,
    "sum": np.sum,
    "count": len,
}


@pytest.fixture(params=["small", "large"])
def save(request, tmp_path, monkeypatch):
    if request.param == "large":
        monkeypatch.setattr(delimited, "HEAD_BYTES", 600)

    def write(lines):
        path = tmp_path / "d.csv"
        path.write_text("\n".join(lines) + "\n", encoding="utf-8")
        return path

    return write


@pytest.fixture
def sheet(tmp_path):
    def write(fill, **options):
        with xlsxwriter.Workbook(tmp_path / "d.xlsx", options) as book:
            fill(book.add_worksheet(), book)
        return tmp_path / "d.xlsx"

    return write


def people(n):
    rng = np.random.default_rng(n)
    columns = [rng.integers(20, 90, n), rng.normal(27, 4, n).round(1), rng.integers(95, 190, n)]
    rows = (
        f"{i + 1},{a},{'FM'[i % 2]},{b},{c}" for i, (a, b, c) in enumerate(np.transpose(columns))
    )
    return [
        "id,age,sex,bmi,sbp",
        *(row.replace(".0,", ",").removesuffix(".0") for row in rows),
    ], columns


def summary(kind, columns, label="", places=1):
    age, bmi, sbp = (f"{round(float(STATISTICS[kind](c)), places):.12g}" for c in columns)
    return f"{label},{age},,{bmi},{sbp}"


@pytest.mark.parametrize("kind", STATISTICS)
@pytest.mark.parametrize(("n", "label", "places"), [(40, "", 1), (200, "平均", 6), (200, "", 0)])
def test_a_summary_row_is_found_by_its_values(save, kind, n, label, places):
    lines, columns = people(n)
    path = save([*lines, summary(kind, columns, label, places)])
    with pytest.raises(farr.FarrError, match=rf"skip=\[{n + 2}\]"):
        farr.lm("sbp ~ 1", path)
    assert farr.lm("sbp ~ age", farr.read(path, skip=[n + 2])).rows.used == n


@pytest.mark.parametrize("gap", [[], [""]])
def test_every_row_of_a_block_is_named(save, gap):
    lines, columns = people(60)
    block = [summary(kind, columns) for kind in STATISTICS]
    with pytest.raises(farr.FarrError) as caught:
        farr.read(save([*lines, *gap, *block]))
    assert f"skip={[*range(62 + len(gap), 69 + len(gap))]}" in str(caught.value)


def test_a_mean_with_no_label_or_gap_and_with_decimal_commas(save):
    _, columns = people(80)
    rows = [*np.transpose(columns), np.mean(columns, axis=1).round(2)]
    lines = ["a;b;c", *(";".join(f"{x:g}" for x in row).replace(".", ",") for row in rows)]
    with pytest.raises(farr.FarrError, match=r"skip=\[82\]"):
        farr.read(save(lines))


def test_the_mean_of_a_single_column(save):
    ages = [31, 45, 52, 38, 67, 59, 44]
    lines = ["name,age", *(f"P{i},{age}" for i, age in enumerate(ages)), "Moyenne,48.0"]
    with pytest.raises(farr.FarrError, match=r"skip=\[9\]"):
        farr.read(save(lines))


def test_summaries_under_a_sheet(sheet):
    _, columns = people(30)

    def fill(page, book):
        page.write_row(0, 0, ["age", "bmi", "sbp"])
        for i, values in enumerate(columns):
            page.write_column(1, i, [*values, values.mean(), values.std(ddof=1)])

    with pytest.raises(farr.FarrError, match=r"skip=\[32, 33\]"):
        farr.read(sheet(fill))


def test_small_tables_of_whole_numbers_raise_no_alarm(tmp_path):
    rng = np.random.default_rng(3)
    for _ in range(150):
        shape = rng.integers(4, 25), rng.integers(1, 6)
        table = rng.integers(0, rng.choice([2, 5, 10, 100]), shape)
        table = np.sort(table, axis=0) if rng.random() < 0.3 else table
        pl.DataFrame(table).write_csv(tmp_path / "d.csv")
        assert len(farr.read(tmp_path / "d.csv")) == len(table)


def test_the_lowest_rating_on_every_item_is_an_answer(save):
    table = np.vstack([np.random.default_rng(1).integers(1, 6, (80, 20)), np.ones(20, int)])
    assert len(farr.read(save(pl.DataFrame(table).write_csv().splitlines()))) == 81


@pytest.mark.parametrize("n", [3, 4, 25, 26, 27, 200])
def test_the_running_medians_are_numpy_s(n):
    rng = np.random.default_rng(n)
    values = rng.normal(size=(n + 11, 4))
    values[1:][rng.random((n + 10, 4)) < 0.2] = np.nan
    expected = [np.nanmedian(values[: n + more], axis=0) for more in range(12)]
    np.testing.assert_allclose(summary_rows._medians(values[:n], values[n:]), expected)


def column(save, cells, **options):
    lines = (f"{i + 1};{cell}" for i, cell in enumerate(cells * 30))
    return farr.read(save(["n;v", *lines]), **options)["v"].head(len(cells)).to_list()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (['"250.1"', '"250.10"', '"250"', "NA"], ["250.1", "250.10", "250", None]),
        (["250.1", "250.10"], [250.1, 250.1]),
        (['"1"', '"2"'], [1, 2]),
        (["51%", "7.5 %", "N/A", "-2%", "60"], [51, 7.5, None, -2, 60]),
        (["$51.00", "$1,234.50", "($3.00)", "-$4.25"], [51, 1234.5, -3, -4.25]),
        (["51,00 €", "1.234,50 €"], [51, 1234.5]),
        (["CHF 1'200.50", "CHF 3"], [1200.5, 3]),
        (["0.9%", "5%", "placebo"], ["0.9%", "5%", "placebo"]),
        (["1.5", "NULL", "#N/A", "null", "\\N"], [1.5, None, None, None, None]),
        (["yes", "NULL", "#N/A", "null"], ["yes", None, None, "null"]),
        (["26:30:00", "8:00:00", "-0:30:00"], [timedelta(hours=h) for h in (26.5, 8, -0.5)]),
        (["26:30", "08:15"], ["26:30", "08:15"]),
        (["26:30", "59:10", "1:02:15"], ["26:30", "59:10", "1:02:15"]),
        (["12:30 AM", "12:00 pm", "6:00 PM"], [timedelta(hours=h) for h in (0.5, 12, 18)]),
        (["70:30", "50:50"], ["70:30", "50:50"]),
        (["CAD101", "CAD102"], ["CAD101", "CAD102"]),
        (["CHF 1", "CHF 2"], ["CHF 1", "CHF 2"]),
        (["$0", "$1-$9,999", "over $9,999"], ["$0", "$1-$9,999", "over $9,999"]),
        (["1:20", "1:40", "1:40", "1:160"], ["1:20", "1:40", "1:40", "1:160"]),
    ],
)
def test_cells(save, cells, expected):
    assert column(save, cells) == expected


def test_quotes_round_every_field_leave_numbers(save):
    lines = ['"n","v"', *['"1","5.0"', '"2","5"'] * 60]
    assert farr.read(save(lines))["v"].unique().to_list() == [5]


@pytest.mark.parametrize(("odd", "words"), [("€9", "'€9' in row 9"), ("free", "'free' in row 9")])
def test_amounts_in_two_units_or_with_text_stop_a_model(save, odd, words):
    lines = ["y,cost", *(f"{i % 3},${i * i}" for i in range(8)), f"1,{odd}"]
    with pytest.raises(farr.FarrError, match=words):
        farr.lm("y ~ cost", save(lines))


def test_a_spreadsheet_s_error_is_no_category(save):
    with pytest.raises(farr.FarrError, match="'#REF!' in row 2"):
        column(save, ["yes", "#REF!", "no"])
    assert column(save, ["yes", "#REF!", "no"], na="#REF!") == ["yes", None, "no"]


def test_a_streamed_file_has_the_same_meanings(as_large, tmp_path):
    n, path = 20_000, tmp_path / "d.csv"
    y = np.random.default_rng(2).normal(50, 10, n).round(1)
    codes = ["250.1"] * (n - 5) + ["250.10"] * 5
    rows = (f'"{i}" {y[i]} "{codes[i]}" "{i % 90}%" {i % 30}:15:00' for i in range(n))
    lines = ['"y" "dx" "ef" "stay"', *rows]
    path.write_text("\n".join(lines))
    expected = farr.read(path)
    as_large()
    assert len(farr.scan(path).parts) > 2
    assert_frame_equal(farr.read(path), expected)
    assert expected.row(-1)[2:] == ("250.10", 19, timedelta(hours=19.25))
    path.write_text("\n".join([*lines, f'"Mittel" {y.mean():.3f} NA NA NA']))
    with pytest.raises(farr.FarrError, match=rf"skip=\[{n + 2}\]"):
        farr.lm("y ~ 1", path)


@pytest.mark.parametrize("form", ["({})", "{}-"])
def test_an_accountant_s_negatives_are_no_categories(save, form):
    with pytest.raises(farr.FarrError, match="minus sign first"):
        column(save, ["1.5", *(form.format(i + 0.5) for i in range(8))])


@pytest.mark.parametrize("label", ["Mean", "Ortalama"])
def test_a_labelled_mean_that_is_also_one_of_the_values(save, label):
    bmi = people(200)[1][1]
    lines = ["id,bmi", *(f"{i},{x}" for i, x in enumerate(bmi)), f"{label},{bmi.mean():.1f}"]
    with pytest.raises(farr.FarrError, match=r"skip=\[202\]"):
        farr.read(save(lines))


def test_percentages_beside_proportions_stop(save):
    with pytest.raises(farr.FarrError, match=r"0\.52, which could be a percentage or a proportion"):
        column(save, ["51%", "0.52"])


@pytest.mark.parametrize("sep", [" ", "\t", ","])
@pytest.mark.parametrize("row_names", [True, False])
def test_what_r_s_write_table_writes(save, sep, row_names):
    rows = [[f'"{i + 1}"', age, '"a b, c"'] for i, age in enumerate(["43", "NA"] * 70)]
    rows = rows if row_names else [row[1:] for row in rows]
    data = farr.read(save([sep.join(row) for row in [['"age"', '"my note"'], *rows]]))
    expected = pl.DataFrame({"age": [43, None] * 70, "my note": "a b, c"})
    assert_frame_equal(data.drop("column_1", strict=False), expected)


def test_a_merged_cell_gives_its_value_to_all_that_it_covers(sheet):
    def fill(page, book):
        page.merge_range("C2:E2", "Visits in spring")
        page.write_row("C3", ["age", "left", "right"])
        page.merge_range("C4:C6", 53, book.add_format())
        page.write_column("D4", [1.5, 2.5, 3.5])
        page.write_column("E4", [4, None, 6])
        page.write("C7", 61)
        page.merge_range("D7:E7", 7, book.add_format())

    assert farr.read(sheet(fill)).rows() == [
        (53, 1.5, 4),
        (53, 2.5, None),
        (53, 3.5, 6),
        (61, 7, 7),
    ]


@pytest.mark.parametrize("error", ["#WERT!", "#NV", "#¡VALOR!", "#SPILL!", "#DIV/0!", "#NAME?"])
def test_errors_in_other_languages_are_no_categories(save, error):
    with pytest.raises(farr.FarrError, match="in row 2"):
        column(save, ["ja", error, "nein"])
    assert column(save, ["#A", "#2"]) == ["#A", "#2"]


def test_times_with_and_without_an_offset_stop(save):
    with pytest.raises(farr.FarrError, match="2020-01-05 11:00, which has none"):
        column(save, ["2020-01-05 10:00+01:00", "2020-01-05 11:00"])


def test_a_heading_merged_across_the_table_is_no_person(sheet):
    def fill(page, book):
        page.write_column("A1", ["sex", "F", "M", None, "F"])
        page.write_column("B1", ["age", 40, 51, None, 62])
        page.merge_range("A4:B4", "Ward B", book.add_format())

    with pytest.raises(farr.FarrError, match=r"row 4 \(Ward B\).*skip=\[4\]"):
        farr.read(path := sheet(fill))
    assert farr.read(path, skip=[4])["age"].to_list() == [40, 51, 62]


def test_merged_cells_of_an_xls_sheet(tmp_path):
    book = xlwt.Workbook()
    page = book.add_sheet("A")
    for row, value in enumerate(["sbp", 120, 131, 142], 1):
        page.write(row, 2, value)
    page.write(1, 1, "age")
    page.write_merge(2, 3, 1, 1, 53)
    book.save(tmp_path / "d.xls")
    assert farr.read(tmp_path / "d.xls").rows() == [(53, 120), (53, 131), (None, 142)]


def test_merged_cells_of_an_xlsb_sheet(tmp_path):
    """The records are those of the specification [MS-XLSB]."""

    def record(kind, body=b""):
        return (
            bytes([kind] if kind < 128 else [kind % 128 + 128, kind // 128])
            + bytes([len(body)])
            + body
        )

    def text(words):
        return struct.pack("<I", len(words)) + words.encode("utf-16-le")

    def cell(column, value):
        place = struct.pack("<II", column, 0)
        if isinstance(value, str):
            return record(6, place + text(value))
        return record(5, place + struct.pack("<d", value))

    rows = [{1: "age", 2: "sbp"}, {1: 53, 2: 120}, {2: 131}, {2: 142}]
    page = [record(129), record(148, struct.pack("<4I", 0, 3, 1, 2)), record(145)]
    for number, cells in enumerate(rows):
        page += [record(0, struct.pack("<I13x", number)), *(cell(*item) for item in cells.items())]
    page += [record(146), record(177, struct.pack("<I", 1))]
    page += [record(176, struct.pack("<4I", 1, 2, 1, 1)), record(178), record(130)]
    entry = record(156, struct.pack("<II", 0, 1) + text("rId1") + text("A"))
    book = [record(131), record(143), entry, record(144), record(132)]
    link = '<Relationships><Relationship Id="rId1" Type="{}" Target="{}"/></Relationships>'
    kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/"
    with zipfile.ZipFile(tmp_path / "d.xlsb", "w") as archive:
        archive.writestr("_rels/.rels", link.format(kinds + "officeDocument", "xl/workbook.bin"))
        archive.writestr("xl/workbook.bin", b"".join(book))
        archive.writestr(
            "xl/_rels/workbook.bin.rels", link.format(kinds + "worksheet", "worksheets/sheet1.bin")
        )
        archive.writestr("xl/worksheets/sheet1.bin", b"".join(page))
    assert farr.read(tmp_path / "d.xlsb").rows() == [(53, 120), (53, 131), (None, 142)]


def test_a_two_part_time_among_three_part_ones_stops(save):
    with pytest.raises(farr.FarrError, match="'26:30' in row 3"):
        column(save, ["1:02:15", "1:10:00", "26:30"])


@pytest.mark.parametrize("kind", STATISTICS)
@pytest.mark.parametrize("label", ["", "Wert"])
def test_summaries_of_streamed_text_are_those_of_all_rows(as_large, tmp_path, kind, label):
    n, path = 30_000, tmp_path / "d.csv"
    rng = np.random.default_rng(5)
    age = np.sort(rng.normal(55, 9, n).round(1))
    columns = [age, (rng.normal(45, 2, n) - age / 3).round(1), (age + rng.normal(80, 9, n)).round()]
    rows = (
        f"{i},{a},{'FM'[i % 2]},{b},{c:g}" for i, (a, b, c) in enumerate(zip(*columns, strict=True))
    )
    lines = ["id,age,sex,bmi,sbp", *rows]
    as_large()
    path.write_text("\n".join(lines))
    assert len(farr.scan(path).parts) > 2
    assert farr.lm("sbp ~ age", path).rows.used == n
    path.write_text("\n".join([*lines, summary(kind, columns, label)]))
    with pytest.raises(farr.FarrError, match=rf"skip=\[{n + 2}\]"):
        farr.lm("sbp ~ age", path)


def test_merged_cells_of_an_open_document(tmp_path):
    def cell(text, more=""):
        kind = f'"float" office:value="{text}"' if text.isdigit() else '"string"'
        shown = f"<text:p>{text}</text:p>"
        return f"<table:table-cell office:value-type={kind}{more}>{shown}</table:table-cell>"

    rows = [
        cell("age") + cell("sbp"),
        cell("53", ' table:number-rows-spanned="2"') + cell("120"),
        "<table:covered-table-cell/>" + cell("131"),
    ]
    table = "".join(f"<table:table-row><table:table-cell/>{row}</table:table-row>" for row in rows)
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with zipfile.ZipFile(tmp_path / "d.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="A">{table}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    assert farr.read(tmp_path / "d.ods").rows() == [(53, 120), (53, 131)]


@pytest.mark.parametrize("date_1904", [False, True])
@pytest.mark.parametrize(
    ("form", "days"),
    [
        ("[h]:mm", [0.25, 62.5, 0]),
        ("[h]:mm", [400, 2.5, 3]),
        ("h:mm AM/PM", [0.25, 0.75, 0.5]),
        ("h:mm", [1.5, 1.25, 2]),
    ],
)
def test_durations_and_times_of_day_in_a_sheet(sheet, form, days, date_1904):
    def fill(page, book):
        page.write_row("B1", ["stay", "born"])
        page.write_column("B2", days, book.add_format({"num_format": form}))
        page.write_column("C2", [date(1905, 3, 1)] * 3, book.add_format({"num_format": "d/m/yyyy"}))

    path = sheet(fill, date_1904=date_1904)
    assert farr.read(path).rows() == [(timedelta(days=d), date(1905, 3, 1)) for d in days]
    assert farr.lm("stay ~ 1", path).coef["(Intercept)"] == pytest.approx(np.mean(days))


@pytest.mark.parametrize("odd", ["NA", ".", " 5 ", "007", "Inf", "x", "1" * 20, "e\u0301"])
@pytest.mark.parametrize("usual", [["1", "2"], ["1.5", "2"], ["no", "yes"], ["true", "false"]])
def test_a_short_column_and_a_long_one_have_the_same_meanings(usual, odd):
    short, long = (typed(pl.Series("x", [*usual * times, None, odd])) for times in (50, 1000))
    assert short.dtype == long.dtype
    assert short.tail(4).to_list() == long.tail(4).to_list()
