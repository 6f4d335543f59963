import pytest

from bathypod.errors import InputError
from bathypod.fitting.table import Column, read_table

COLUMNS = [Column("force", "N", ("load",)), Column("pressure", "Pa"), Column("length", "m", required=False)]


@pytest.fixture
def read(tmp_path):
    def run(text, headings=None):
        path = tmp_path / "bench.csv"
        path.write_bytes(text.encode())
        return read_table(path, COLUMNS, headings)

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
    ],
)
def test_an_unclear_file_gets_its_cause(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)
