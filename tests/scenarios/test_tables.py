"""Tables as people save them, their split among agents, and the CSV files that we write."""

import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from gossipguard.common.errors import InputError
from gossipguard.scenarios.readers.spreadsheet import read_csv, write_csv
from gossipguard.scenarios.tables import TableSource, load_table, split_notes, split_rows

CLEAN = "x,y\n1.5,10\n-2.25,20\n1200,30\n"


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")

    def load(content, name="table.csv", labels=False, target="y", **options):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_table(TableSource(path=str(folder / name), target=target, **options), labels)

    return load


def saved(write):
    write(file := io.BytesIO())
    return file.getvalue()


def zipped(file):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("table.csv", CLEAN)


def workbook(**sheets):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for place, row in rows.items():
                sheet.write_row(place, row)
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", CLEAN),
        ("a.csv", "\ufeffX ; Y\r\n1,5;10\r\n\r\n-2,25;20\r\n;\r\n1.200;30\r\n"),
        ("a.csv", 'sep=,\nx,y,\n1.5,10,\n−2.25,20,\n"1,200.00",30,\n'),
        ("a.csv", "Readings, hall 3\n,\nx,y\n1.5,10\nx,y\n-2.25,20\n1200,30\nTotal,60\n\nSource: our lab\n"),
        ("a.csv", ",x,y,unit,batch\n0,1.5,10,°C,7\n1,-2.25,20,°C,7\n2,1200,30,°C,7\n".encode("cp1252")),
        ("a.csv", 'part,x,y\n5" pipe,1.5,10\n7" pipe,-2.25,20\n"a,\nb",1200,30\n'),
        ("a.csv", "day,x,y\n02.01.2024,1.5,10\n03.01.2024,-2.25,20\n04.01.2024,1200,30\n"),
        ("a.csv", CLEAN + "NA,1\n2,\nnan,3\n4,#N/A\n"),
        ("a.tsv", CLEAN.replace(",", "\t").encode("utf-16")),
        ("a.txt", "# x y\n1.5e+00 1e1\n-2.25   20\n1200 30\n"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())),
        ("a.csv.bz2", bz2.compress(CLEAN.encode())),
        ("a.csv.xz", lzma.compress(CLEAN.encode())),
        ("a.zip", saved(zipped)),
        ("a.parquet", saved(pl.read_csv(CLEAN.encode()).write_parquet)),
        ("a.xlsx", saved(pl.read_csv(CLEAN.encode()).write_excel)),
    ],
    ids=lambda value: value if len(value) < 10 else "",
)
def test_every_form_gives_the_same_table(load, name, content):
    table = load(content, name)
    assert (table.features.tolist(), table.target.tolist()) == ([[1.5], [-2.25], [1200]], [10, 20, 30])


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("x,y\n1,2\n\n1O,3\n4,5\n", {}, "line 4, column 'x': '1O' is not a number"),
        ("x,y\nlow,2\nlow,3\n4,5\n", {"features": ["x"]}, "line 2, column 'x': 'low' is not a number"),
        ('n,x,y\n"a\nb",1,2\nc,inf,3\n', {}, "line 4, column 'x': 'inf'"),
        ("x,y\n5%,1\n6%,2\n", {}, "'5%' is not a number"),
        ("x;y\n1,234;1\n2,345;2\n", {}, "'1,234' may have decimals or thousands"),
        ("x;y\n1,5;1\n2,5;2\n2.5;3\n", {}, "line 4.*decimal mark elsewhere is ','"),
        ("x,y\n1,2\n1,5,3\n", {}, "line 3: '3' lies beyond the header"),
        ("x y z\n1 2 3\n4 5\n", {"features": ["x"]}, "line 3: a cell is missing"),
        ("x,x,y\n1,2,3\n2,3,4\n", {}, "2 columns are named 'x'"),
        ("humidity,y\n1,2\n", {"features": ["humidty"]}, "no column 'humidty'. Did you mean 'humidity'"),
        (CLEAN, {"target": None}, "set target.*'x', 'y'"),
        (CLEAN, {"features": ["x", "y"]}, "not the target"),
        ("1,2\n3,4\n", {}, "header should name"),
        ("x,y\n", {}, "no rows"),
        ("x,y\n1,\n,2\n", {}, "every row has a missing cell"),
        ("day,y\n01/02/2024,1\n", {"sort_by": "day"}, "YYYY-MM-DD"),
        (b"PAR1 and no more", {}, "not a readable Parquet"),
        (b"PK\3\4 and no more", {}, "not a readable workbook"),
    ],
)
def test_bad_tables_are_refused_with_place_and_cause(load, content, options, cause):
    with pytest.raises(InputError, match=f"table.csv.*{cause}"):
        load(content, **options)


def test_decimal_settles_an_ambiguous_column(load):
    assert load("x;y\n1,234;1\n2,345;2\n", decimal=",").features.tolist() == [[1.234], [2.345]]
    assert load("x;y\n1,234;1\n2,345;2\n", decimal=".").features.tolist() == [[1234], [2345]]


def test_notes_say_what_was_dropped(load):
    notes = load("x,y,city,one\n1,2,a,1\nNA,3,b,1\n3,4,c,1\n").notes
    assert [note.partition(": ")[2] for note in notes] == [
        "left out text or empty columns: 'city'. Name them in features to use them.",
        "dropped 1 of 3 rows for missing cells in 'x', the first on line 3",
        "dropped 1 constant column: 'one'",
    ]


def test_a_workbook_keeps_every_digit_and_asks_which_sheet(load):
    rows = {"B2": ["Trial"], "B4": ["x", "y"], "B5": [1.25e-12, 1], "B6": [0.1234567890123, 2]}
    notes = {"A1": ["by", "on"], "A2": ["us", "Monday"]}
    assert load(workbook(notes=notes, data=rows)).features.tolist() == [[1.25e-12], [0.1234567890123]]
    both = workbook(May=rows, June=rows | {"B7": ["oops", 3]})
    with pytest.raises(InputError, match=r"'May', 'June'\. Set sheet"):
        load(both)
    with pytest.raises(InputError, match="line 7, column 'x'"):
        load(both, sheet="june")
    with pytest.raises(InputError, match="past the limit"):
        load(workbook(data=rows | {"XFD1048576": [1]}))


def test_a_device_encodes_its_own_file_as_the_whole_table_was(load, tmp_path):
    whole = load(
        "x,soil,y\n1,clay,no\n2,Sand,yes\n3,sand,Yes\n4,None,no\n", labels=True, features=["x", "soil"]
    )
    assert whole.names == ["x", "soil=None", "soil=Sand"]
    assert (whole.classes, whole.target.tolist()) == (["no", "Yes"], [0, 1, 1, 0])
    own = tmp_path / "own.csv"
    own.write_text("y;soil;x\nyes;sand;3\n")
    device = load_table(replace(whole.recipe, path=str(own)), labels=True)
    assert (device.names, device.features.tolist(), device.target.tolist()) == (whole.names, [[3, 0, 1]], [1])
    own.write_text("y;soil;x\nyes;peat;3\n")
    with pytest.raises(InputError, match="line 2, column 'soil': 'peat' is not one of"):
        load_table(replace(whole.recipe, path=str(own)), labels=True)


def test_rows_go_to_their_owners(load):
    table = load("who,x,y\n101.0,1,1\n102,2,2\n101,3,3\nNA,4,4\n", owner="who")
    agents = ["102", "101", "103"]
    shares = split_rows(table, agents, seed=1)
    assert [share.tolist() for share in shares] == [[1], [0, 2], []]
    assert (table.names, split_notes(agents, shares)) == (["x"], ["no rows for 1 agent: '103'"])
    with pytest.raises(InputError, match="the owner '102' is not an agent"):
        split_rows(table, ["101"], seed=1)


def test_a_sorted_split_gives_ranges_and_a_random_one_follows_the_seed():
    agents = list("abcd")
    table = load_table(TableSource(sort_by="age"))
    ages = [table.features[share, 0] for share in split_rows(table, agents, 1)]
    assert np.concatenate(ages).tolist() == sorted(table.features[:, 0])
    table = load_table(TableSource())
    first, again, other = (np.concatenate(split_rows(table, agents, seed)).tolist() for seed in (1, 1, 2))
    assert first == again != other
    assert sorted(first) == list(range(442))


def test_a_file_per_agent(tmp_path):
    (tmp_path / "10.csv").write_text("x,y\n1.5,1\n")
    (tmp_path / "=1+1.csv.gz").write_bytes(gzip.compress(b"Y;X\n2;2,5\n3;3,5\n"))
    (tmp_path / "idle.csv").write_text("x,y\n")
    (tmp_path / "README.txt").write_text("One file per sensor.")
    table = load_table(TableSource(path=str(tmp_path), target="y"))
    assert (table.owners, table.features.tolist()) == (["10", "=1+1", "=1+1"], [[1.5], [2.5], [3.5]])
    (tmp_path / "2.csv").write_text("x,y\n1,1\nbad,2\n")
    with pytest.raises(InputError, match=r"2\.csv, line 3, column 'x'"):
        load_table(TableSource(path=str(tmp_path / "*.csv"), target="y"))


def test_each_agent_s_file_has_its_own_decimal_mark(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n1.5,1\n2.5,1\n")
    (tmp_path / "b.csv").write_text("x;y\n1,250;2,5\n")
    assert load_table(TableSource(path=str(tmp_path), target="y")).features.tolist() == [[1.5], [2.5], [1.25]]


@pytest.mark.parametrize("name", ["diabetes", "digits", "breast-cancer"])
def test_bundled_data_sets_equal_scikit_learn_s(name):
    from sklearn import datasets

    expected = getattr(datasets, f"load_{name.replace('-', '_')}")(
        **({"scaled": False} if name == "diabetes" else {})
    )
    table = load_table(TableSource(dataset=name, keep_constant=True))
    assert table.names == list(expected.feature_names)
    assert np.array_equal(table.features, expected.data)
    assert np.array_equal(table.target, expected.target)


def test_the_sensor_network_gives_its_published_fit(shared_data):
    path = str(shared_data / "wsn_singlehop.csv")
    table = load_table(TableSource(path=path, target="humidity", features=["temperature"], owner="mote_id"))
    assert np.polyfit(table.features[:, 0], table.target, 1) == pytest.approx(
        [-0.533063, 60.641017], abs=1e-6
    )
    assert (len(table.target), set(table.owners)) == (18_914, {"1", "2", "3", "4"})


@given(st.lists(st.sampled_from([*'012a.,,,; \t"#\n\n\n', "x", "y", "NA"]), max_size=30), st.booleans())
def test_any_text_gives_finite_numbers_or_a_message(load, pieces, labels):
    for options in {}, {"features": ["x"]}, {"owner": "x"}, {"sort_by": "x"}:
        try:
            table = load("x,y\n" + "".join(pieces), labels=labels, **options)
        except InputError as error:
            assert "table.csv" in str(error)
        else:
            assert np.isfinite(table.features).all() and np.isfinite(table.target).all()


def test_written_text_is_no_formula_and_reads_back_unchanged(tmp_path):
    names = ["=1+1", "+", "-x", "@a", "'quoted", " =2", "a;=3", "<script>", "../x", "007"]
    frame = pl.DataFrame({"agent": names, "=score": [-1.5] * 10, "id": ["007"] * 10})
    write_csv(frame, path := tmp_path / "out.csv")
    assert pl.read_csv(path).row(0)[:2] == ("'=1+1", -1.5)
    assert not pl.read_csv(path)["agent"].str.contains(r"^\s*[-=+@]").any()
    assert read_csv(path, text=("id",)).equals(frame)
    with pytest.raises(pl.exceptions.PolarsError):
        write_csv(pl.DataFrame({"nested": [[1]]}), path)
    assert list(tmp_path.iterdir()) == [path]
    assert read_csv(path).height == 10
