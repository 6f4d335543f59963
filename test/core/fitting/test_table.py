import openpyxl
import pytest

from bathypod.base.errors import InputError
from bathypod.fitting.table import Column, read_tables

COLUMNS = [Column("force", "N", ("load",)), Column("pressure", "Pa"), Column("length", "m", required=False)]


@pytest.fixture
def read(tmp_path):
    def run(text, headings=None, encoding="utf-8"):
        path = tmp_path / "bench.csv"
        path.write_bytes(text.encode(encoding))
        return read_tables(path, COLUMNS, headings)[0]

    return run


@pytest.mark.parametrize(
    ("text", "headings"),
    [
        ("Force (N),Pressure (kPa)\n1.5,100\n-1200.25,250.5\n", None),
        (
            "\ufeffPressure test 3;\r\n;\r\nForce (N);Pressure (kPa)\r\n1,5;100\r\n;\r\n-1.200,25;250,5\r\n",
            None,
        ),
        ('time,Load [N],pressure_bar\n0,"1,5",1\n1,"-1 200,25","2,505"\n', None),
        ('Force,Pressure\nN,kPa\n1.5,100\n"\N{MINUS SIGN}1,200.25",250.5\n', None),
        ("# Force (N)\tPressure (kPa)\n1.5\t100\n2\t\n-1200.25\t250.5\n", None),
        ("Force (N)  Pressure (kPa)\n 1.5 100\n-1200.25   250.5\n", None),
        ("FORCE (N),PRESSURE (KPA)\n1.5,100\n-1200.25,250.5\n", None),
        ("Force (N),Pressure (kPa)\n1.5,100\nready\nPressure (bar),Force (N)\n2.505,-1200.25\n", None),
        ("Force,Pressure\nOperator,Kim\nForce in N,Pressure (bar(g))\n1.5,1\n-1200.25,2.505\n", None),
        ("Force,Pressure (kPa)\nN,-\n1.5,100\n-1200.25,250.5\n", None),
        ("Force;Pressure\n(N);(kPa)\n1,5;100\n-1200,25;250,5\n", None),
        ("Force (N),Pressure (kPa)\n1.5 N,1 bar\n-1200.25 N,250.5 kPa\n", None),
        ("[10:00:00.100] F:1.5,P:100\n[10:00:00.200] F:-1200.25,P:250.5\n", "force:N,pressure:kPa"),
        ("Force\uff08N\uff09,Pressure (kPa)\n\uff11.5,100\n(1200.25),250.5\n", None),
        ("1.5,0,100\n-1200.25,1,250.5\n", "force:N,-,pressure:kPa"),
        ("Run 3\nA;B\n1,5;100\n-1200,25;250,5\n", "force (N), pressure (kPa)"),
    ],
)
def test_every_way_of_saving_gives_the_same_numbers(read, text, headings):
    columns = read(text, headings).columns
    assert set(columns) == {"force", "pressure"}
    assert columns["force"] == pytest.approx([1.5, -1200.25])
    assert columns["pressure"] == pytest.approx([100e3, 250.5e3])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,2\n3,4\n", "--columns force:N,pressure:Pa"),
        ("Force (N),Pressure\n1,2\n", "'Pressure' needs its unit"),
        ("Force (N),Pressure (mm)\n1,2\n", "wrong dimension"),
        ("Force (N),Load (N),Pressure (bar)\n1,2,3\n", "could each be force"),
        ("Force (N),Pressure (bar)\n1,5,2,5\n", "semicolons"),
        ("Force (N);Pressure (kPa)\n1,500;200\n", "thousands separator"),
        ("Force (N),Pressure (bar)\n1,2\nbroken,3\n", "line 3, column 1"),
        ("Force (N),Pressure (bar)\n", "no rows"),
        ("Force (N),Pressure (bar),Length (mm)\n,1,2\n", "is a column empty"),
        ("FORCE (MN),PRESSURE (KPA)\n1,2\n", "is MN millinewtons"),
        ("Force (N),Pressure (psia)\n1,20\n", "absolute"),
        ('Force (N),Pressure (bar)\n1,2\n"' + "1,2\n" * 9, "line 3: a quotation mark"),
    ],
)
def test_an_unclear_file_gets_its_cause(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252", "utf-8-sig"])
def test_a_spreadsheets_text_is_read_in_its_own_encoding(read, encoding):
    table = read("Force (N)\tPressure (N/mm²)\tLength (µm)\r\n1\t0.2\t3\r\n", encoding=encoding)
    assert {name: values[0] for name, values in table.columns.items()} == pytest.approx(
        {"force": 1, "pressure": 2e5, "length": 3e-6}
    )


def test_every_line_below_the_title_is_used_or_named(read):
    odd = ["ready", "5,", "7,1.5.0", "9.9e37,1", "1,21,2"]
    table = read("\n".join(["Run 3", "4,4", "Force (N),Pressure (bar)", *odd, *["1,2"] * 30]))
    assert table.places["line"].tolist() == list(range(9, 39))
    assert sorted(line for rows in table.left_out for line in rows.lines) == [2, 4, 5, 6, 7, 8]


def test_a_workbook_gives_each_sheet_that_has_the_columns_as_it_is_shown(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    for name, share in (("first", 0.18), ("second", 0.05)):
        sheet = book.create_sheet(name)
        for row in ([], ["Force (N)", "Contraction (%)"], [1.5, share]):
            sheet.append(row)
        sheet["B3"].number_format = "0%"
    book.save(tmp_path / "bench.xlsx")
    tables = read_tables(tmp_path / "bench.xlsx", [Column("force", "N"), Column("contraction", "")])
    assert [table.columns["contraction"][0] for table in tables] == pytest.approx([0.18, 0.05])
    assert (tables[1].places["line"].tolist(), len(tables[0].left_out)) == ([3], 1)

    (tmp_path / "cut.xlsx").write_bytes((tmp_path / "bench.xlsx").read_bytes()[:2000])
    with pytest.raises(InputError, match="no whole"):
        read_tables(tmp_path / "cut.xlsx", COLUMNS)


@pytest.mark.parametrize(
    ("heading", "stamps"),
    [
        ("time", ("12:03:59.950", "12:04:00.2")),
        ("Time (hh:mm:ss)", ("23:59:59,95", "00:00:00,20")),
        ("time (UTC)", ("2026-05-31T23:59:59.950Z", "2026-06-01T00:00:00.200Z")),
        ("time", ("5/31/2026 11:59:59.95 AM", "5/31/2026 12:00:00.20 PM")),
        ("time", ("31 May 2026 11:59:59.95", "May 31, 2026 12:00:00.20")),
        ("time", ("03:59.95", "04:00.20")),
    ],
)
def test_times_of_day_are_read_as_seconds(tmp_path, heading, stamps):
    (path := tmp_path / "log.csv").write_text(f"{heading};depth (m)\n{stamps[0]};0,5 m\n{stamps[1]};1,250\n")
    columns = read_tables(path, [Column("time", "s"), Column("depth", "m")])[0].columns
    assert columns["time"][1] - columns["time"][0] == pytest.approx(0.25)
    assert columns["depth"].tolist() == [0.5, 1.25]
