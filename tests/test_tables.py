"""Tables and their cells, as people save and type them."""

import io
import re
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from tgg.core.base import limits
from tgg.core.base.errors import TggError
from tgg.core.data.dataset import Column
from tgg.core.writing.spreadsheet import append_rows, standard_output
from tgg.read.benchmarks.numberbatch import term_of
from tgg.read.classes.attributes import attribute_values, infer_columns, read_class_table
from tgg.read.tables import delimited, parquet, tables
from tgg.read.tables.typed import frame_chunk, frame_column

CLASSES = "name,legs,flies,diet\nNA,4,no,meat\nNone,2,yes,seeds\n007,0.5,no,meat\nowl,2,yes,Meat\n"
DESCRIPTIONS = [[4, 0, 1, 0], [2, 1, 0, 1], [0.5, 0, 1, 0], [2, 1, 1, 0]]


def described(path):
    table, names = read_class_table(path)
    return names, attribute_values(table, infer_columns(table)).tolist()


def written(folder, text, name="classes.csv"):
    (folder / name).write_bytes(text.encode())
    return folder / name


def refused(message):
    return pytest.raises(TggError, match=re.escape(message))


@pytest.mark.parametrize(
    "text",
    [
        CLASSES,
        CLASSES.replace(",", ";").replace(".", ","),
        CLASSES.replace(",", "\t").replace(".", ","),
        "\ufeff" + CLASSES.replace("\n", "\r\n"),
        CLASSES.replace("name,", "Name ,").replace("yes", "TRUE").replace("no", "N"),
        "My animals, 2024\n\n" + CLASSES,
        "name\n" + CLASSES,
        "sep=;\n" + CLASSES.replace(",", ";"),
        CLASSES.replace("\n", "\n,,,\n\n"),
        CLASSES.replace("\n", ",,\n"),
        CLASSES.replace(",", ", "),
        "".join(f"{n - 1 if n else ''},{line}\n" for n, line in enumerate(CLASSES.splitlines())),
        CLASSES.replace("yes", "x").replace("no", ""),
    ],
)
def test_classes_as_people_save_them(text, tmp_path):
    (tmp_path / "classes.csv").write_bytes(text.encode())
    assert described(tmp_path / "classes.csv") == (["NA", "None", "007", "owl"], DESCRIPTIONS)


def test_accents_match_however_they_are_stored(tmp_path):
    composed, apart = "caf\u00e9", "cafe\u0301"
    (path := tmp_path / "classes.csv").write_text(
        f"name,drink\na,{composed}\nb,{apart}\nc,tea\n", encoding="utf-8"
    )
    assert described(path)[1] == [[1, 0], [1, 0], [0, 1]]
    assert term_of(apart) == composed


def test_classes_in_excel(tmp_path):
    frame = pd.DataFrame(
        {"Name": ["NA", "007", 12], "legs": [4, 2, 0.5], "flies": [True, False, True]}
    )
    frame.to_excel(tmp_path / "classes.xlsx", startrow=2)
    assert described(tmp_path / "classes.xlsx") == (["NA", "007", "12"], [[4, 1], [2, 0], [0.5, 1]])


@given(
    st.lists(
        st.lists(st.floats(-1e6, 1e6, width=32), min_size=2, max_size=2), min_size=1, max_size=9
    ),
    st.text("ab ,;\t\"'é=-7", min_size=1, max_size=6).map(str.strip).filter(bool),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", "."), ("|", ".")]),
    st.booleans(),
)
def test_any_table_that_pandas_writes_reads_back(tmp_path_factory, numbers, label, marks, index):
    path = tmp_path_factory.mktemp("table") / "samples.csv"
    frame = pd.DataFrame(numbers, columns=["x", "y"]).assign(label=label)
    frame.to_csv(path, sep=marks[0], decimal=marks[1], index=index)
    (chunk,) = tables.read_chunks(path, ["label"])
    assert (chunk.others(["label"]), chunk.text("label")) == (["x", "y"], [label] * len(numbers))
    np.testing.assert_array_equal(chunk.numbers(["x", "y"]), np.array(numbers, np.float32))


@given(st.binary(max_size=60), st.sampled_from([".csv", ".xlsx", ".parquet"]))
def test_any_bytes_are_read_or_refused_by_name(tmp_path_factory, content, suffix):
    path = tmp_path_factory.mktemp("table") / f"classes{suffix}"
    path.write_bytes(b"name,a\n" + content)
    try:
        assert all(read_class_table(path)[1])
    except TggError as error:
        assert str(path) in str(error)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLASSES + "Owl,1,no,meat\n", 'line 6: class "Owl" is already on line 5'),
        (CLASSES + ",1,no,meat\n", "line 6: the name is blank"),
        (CLASSES + "bat,two,no,meat\n", 'line 6: column "legs" is "two"'),
        (CLASSES + "bat,2,no,meat,fruit\n", "line 6: there are more cells"),
        (CLASSES + '"bat,2,no,meat\ncat,4,no,meat\n', "line 6: a quotation mark"),
        (CLASSES.replace("name", "animal"), 'no header with a column "name"'),
        (CLASSES.replace("diet", "Legs"), 'line 1: there are two columns called "Legs"'),
        ('name,mass\na,"1,200"\nb,3\n', 'line 2: the comma in "1,200" may mark decimals'),
        ("name;mass\na;1,5\nb;1.200\nc;2,5\n", 'line 3: "1.200" is ambiguous'),
        ("name;mass\na;450\nb;1.200\n", 'line 3: the point in "1.200" may mark decimals or thou'),
        ("name\tmass\na\t1.234\nb\t80\n", 'line 2: the point in "1.234" may mark'),
        ("name,mass\na,1.200\nb,450\n", 'line 2: the point in "1.200" may mark'),
        ("name;mass\na;1,200\nb;450\n", 'line 2: the comma in "1,200" may mark'),
        ("name;mass;height\na;1.200;0,5\nb;450;2\n", '"1.200" may mark'),
        ("name;mass\na;1.200.000\nb;450\n", 'line 2: column "mass" is "1.200.000"'),
        ('name,e\na,"[1, 2, 3]"\nb,"[1, 2]"\n', 'line 3: column "e" has 2 numbers, but 3'),
        ("name,e\na,[1 2 3 ... 9]\nb,[1 2 4 ... 9]\n", 'column "e" is cut short'),
        ("name,mass\na,5%\nb,7%\n", 'line 2: column "mass" is "5%"'),
        ("name\n", "there are no rows"),
        ("", "The file is empty"),
    ],
)
def test_bad_classes_are_reported_with_file_and_line(text, message, tmp_path):
    (tmp_path / "classes.csv").write_text(text)
    with pytest.raises(TggError, match=r"classes\.csv.*" + re.escape(message)):
        described(tmp_path / "classes.csv")


def one_column(*cells):
    names = [f"class {number}" for number in range(len(cells))]
    return frame_chunk("table", pa.table({"name": names, "a": list(cells)}))


def read_column(*cells):
    table = one_column(*cells)
    return attribute_values(table, infer_columns(table)).tolist()


@pytest.mark.parametrize(
    "pair",
    [
        *("✓/", "✔️/", "X/", "✗/", "1/", "1.0/", "*/", "●/-", "+/-", "striped/", "ja/", "是/"),
        *("✓/✗", "✅/❌", "✓/x", "x/0", "Ja/Nein", "OUI/non", "да/нет", "WAHR/FALSCH", "/no", "/0"),
    ],
)
def test_two_values_are_one_and_zero_however_they_are_written(pair):
    yes, no = pair.split("/")
    assert read_column(yes, no, no, yes, no) == [[1], [0], [0], [1], [0]]


def test_other_columns_of_few_values_lose_nothing(caplog):
    assert read_column("x", "✓", "", "X") == [[1, 0], [0, 1], [0, 0], [1, 0]]
    assert "x may mean yes or no" in caplog.text
    assert read_column("Yes.", "no", "\uff59es") == [[1], [0], [1]]
    assert len(read_column("meat", "meat.", "meat")[0]) == 2
    assert '"meat", "meat.", which are taken as different' in caplog.text
    assert read_column("✓", "✗", "") == [[1], [0], [0.5]]
    assert read_column("4", "", "4") == [[4], [0], [4]]
    assert read_column("ne", "no", "ne") == [[1, 0], [0, 1], [1, 0]]
    assert read_column("jah", "mitte", "jah") == [[1, 0], [0, 1], [1, 0]]


def test_later_classes_may_use_the_columns_marks_or_yes_and_no(caplog):
    columns = infer_columns(one_column("●", "", "●"))
    later = attribute_values(one_column("●", "", "yes", "nein"), columns)
    assert (later.ravel().tolist(), caplog.text) == ([1, 0, 1, 0], "")
    assert attribute_values(one_column("x"), infer_columns(one_column("✓", "x"))).tolist() == [[0]]


def test_columns_of_the_first_format_are_read_as_they_were():
    ticks = Column(name="a", kind="category", categories=["✓"], fill=[1.0])
    assert attribute_values(one_column("✓", ""), [ticks]).tolist() == [[1], [1]]
    answers = Column(name="a", kind="yes/no", fill=[0.25])
    assert attribute_values(one_column("x", "N", "-"), [answers]).tolist() == [[1], [0], [0.25]]


def test_what_a_table_lacks_keeps_the_base(tmp_path, caplog):
    columns = infer_columns(read_class_table(written(tmp_path, CLASSES))[0])
    change = frame_chunk("change", pa.table({"name": ["NA"], "Diet": ["seeds"], "legs": [""]}))
    assert attribute_values(change, columns, np.array([4, 0, 1, 0])).tolist() == [[4, 0, 0, 1]]
    assert not caplog.text
    assert attribute_values(change, columns, np.full(4, np.nan)).tolist() == [[2.125, 0.5, 0, 1]]
    assert '"NA: legs", "NA: flies"' in caplog.text


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("name;mass;height\na;1.200;0.5\nb;450;2\n", [[1.2, 0.5], [450, 2]]),
        ("name,mass\na,1.234\nb,450\n", [[1.234], [450]]),
        ("name;mass\na;1,234\nb;450\n", [[1.234], [450]]),
        ("name;mass\na;1.2000\nb;450\n", [[1.2], [450]]),
    ],
)
def test_a_mark_that_the_file_settles_is_a_decimal_one(text, values, tmp_path, caplog):
    np.testing.assert_allclose(described(written(tmp_path, text))[1], values, rtol=1e-6)
    assert ("read as 1.2, not as thousands" in caplog.text) == ("height" in text)


def first_chunk(path, *names):
    return next(tables.read_chunks(path, names or ["label"]))


def test_thousands_among_features_are_named_too(tmp_path):
    with refused('line 3: the point in "1.200"'):
        first_chunk(written(tmp_path, "label;x\na;450\nb;1.200\n")).numbers(["x"])


@pytest.mark.parametrize(
    "line", ["Total,8.5,,", "SUMME:,8.5,2,", "合計,8.5,,4", "Grand Total,,,", "Average,2.13,,"]
)
def test_a_line_of_totals_is_no_class(line, tmp_path, caplog):
    assert described(written(tmp_path, CLASSES + line))[1] == DESCRIPTIONS
    assert "line 6" in caplog.text


def test_a_class_may_be_called_total_and_totals_by_any_name_are_noticed(tmp_path, caplog):
    assert described(written(tmp_path, CLASSES + "Total,3,no,meat"))[0][-1] == "Total"
    assert len(described(written(tmp_path, "name,a\npoor,1\naverage,3\ngood,5"))[0]) == 3
    described(written(tmp_path, CLASSES + "Yhteensä,8.5,,"))
    assert '"Yhteensä" is taken as a class, but its numbers are the sums' in caplog.text


def test_a_line_of_totals_is_no_sample(tmp_path, caplog):
    assert len(first_chunk(written(tmp_path, "label,x\nTotal,1\nb,2\nTotal,3\n"))) == 3
    assert first_chunk(written(tmp_path, "id,label,x\n1,a,1\n2,b,2\n,Total,3\n")).text("x") == [
        "1",
        "2",
    ]
    assert 'line 4: "Total" is a line of totals' in caplog.text


TABLE = [["name", "legs"], ["owl", 2], ["cat", 4]]
OTHER = [["name", "legs"], ["ant", 6]]
KEY = [["column", "meaning"], ["name", "the class"], ["legs", "a count"]]


def workbook(folder, **sheets):
    book = Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(folder / "classes.xlsx")
    return folder / "classes.xlsx"


@pytest.mark.parametrize(
    "sheets",
    [
        {"about": [["Exported today"]], "empty": [], "data": TABLE},
        {"key": KEY, "data": TABLE},
        {"data": TABLE, "old": OTHER},
        {"old": OTHER, "Classes": TABLE},
        {"about": [], "hidden": OTHER, "data": TABLE},
    ],
)
def test_the_table_is_found_on_any_sheet(sheets, tmp_path, caplog):
    assert described(workbook(tmp_path, **sheets)) == (["owl", "cat"], [[2], [4]])
    assert ('"old" left out' in caplog.text) == ("old" in sheets)


def test_sheets_are_named_where_none_or_several_fit(tmp_path):
    with refused('the sheets "a", "b" each hold a table'):
        described(workbook(tmp_path, about=[], a=TABLE, b=OTHER))
    with refused('on any of the sheets "a", "b"'):
        described(workbook(tmp_path, a=[["animal"]], b=[]))


VECTORS = np.arange(12, dtype=np.float32).reshape(4, 3) / 10
ITEMS = ["emb_0", "emb_1", "emb_2"]


@pytest.mark.parametrize(
    "kind", [pa.list_(pa.float32()), pa.large_list(pa.float64()), pa.list_(pa.float32(), 3), None]
)
def test_a_list_column_is_its_numbers(kind, tmp_path):
    columns = {"name": list("abcd"), "emb": pa.array(VECTORS.tolist(), kind)}
    path = tmp_path / ("classes.parquet" if kind else "classes.csv")
    pq.write_table(pa.table(columns), path) if kind else pa.table(columns).to_pandas().to_csv(path)
    chunk = first_chunk(path, "name")
    assert chunk.others(["name"]) == ITEMS
    np.testing.assert_array_equal(chunk.numbers(ITEMS), VECTORS)
    np.testing.assert_array_equal(described(path)[1], VECTORS)
    with refused("lists of 3 numbers, but 2 are expected"):
        chunk.require(ITEMS[:2])


def test_lists_that_grow_are_refused_only_where_they_are_used(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "BATCH_VALUES", 8)
    table = pa.table({"x": range(20), "emb": [[1, 2, 3]] * 18 + [[1, 2, 3, 4]] * 2})
    pq.write_table(table, path := tmp_path / "rows.parquet")
    *_, last = tables.read_chunks(path, ["x"])
    assert last.numbers(["x"])[-1] == 19
    with refused('row 20: column "emb" has 4 numbers, but 3'):
        last.numbers(ITEMS)


def test_typed_columns_read_as_their_text_does(tmp_path):
    frame = pd.DataFrame(
        {
            "id": np.array([1, 2**64 - 1], np.uint64),
            "label": np.array([1.0, 0.1], np.float32),
            "flag": pd.array([True, False], "boolean"),
            "maybe": pd.array([True, None], "boolean"),
            "emb": list(VECTORS[:2]),
        }
    )
    frame.to_parquet(tmp_path / "rows.parquet")
    frame.to_csv(tmp_path / "rows.csv")
    typed = pa.table({name: frame_column(column) for name, column in frame.items()})
    chunks = [first_chunk(tmp_path / name) for name in ("rows.csv", "rows.parquet")]
    for chunk in (*chunks, frame_chunk("frame", typed)):
        np.testing.assert_array_equal(chunk.numbers(["flag", *ITEMS]), np.c_[[1, 0], VECTORS[:2]])
        assert (chunk.text("maybe"), chunk.text("label")[1]) == (["True", ""], "0.1")
        assert list(map(int, pa.array(chunk.keys("id")).to_pylist())) == [1, 2**64 - 1]
        with refused('column "maybe" is blank'):
            chunk.numbers(["maybe"])


def test_a_very_long_cell_is_no_fault_up_to_its_limit(tmp_path, caplog):
    long = "word, " * 100_000
    path = written(tmp_path, f'name,legs,notes\nowl,2,"{long}"\ncat,4,\n')
    assert described(path) == (["owl", "cat"], [[2], [4]])
    assert 'column "notes" is taken for notes' in caplog.text
    with pytest.raises(TggError, match=r'"notes" is "word.{36}\.\.\.", which is not'):
        first_chunk(path, "name").numbers(["notes"])


@given(
    st.lists(st.sampled_from(["a,1", '"b\n\nc",2', '"""d""",3', "", " , "]), max_size=12),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.integers(1, 40),
)
def test_the_quick_count_of_rows_is_the_parsers(tmp_path_factory, lines, end, block):
    path = written(tmp_path_factory.mktemp("table"), end.join(["Title", "label,x", "z,0", *lines]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "BLOCK_BYTES", block)
        chunk = first_chunk(path)
        assert chunk.count_rows(99) == len(chunk)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
@pytest.mark.parametrize(("limit", "each"), [("ROWS", 1), ("CELLS", 2), ("CLASSES", 1)])
def test_a_long_file_is_refused_from_its_start(suffix, limit, each, tmp_path, monkeypatch):
    frame = pd.DataFrame({"name": range(60), "x": 1, "y": 2})
    getattr(frame, "to_" + suffix.replace("xlsx", "excel"))(path := tmp_path / f"table.{suffix}")
    monkeypatch.setattr(tables, "CHUNK_CELLS", 4)
    monkeypatch.setattr(parquet, "BATCH_VALUES", 32)

    def check(most):
        monkeypatch.setattr(limits, limit, most * each)
        if limit == "CLASSES":
            return read_class_table(path)
        chunk = first_chunk(path, "name")
        assert len(chunk) < 20
        return tables.check_size(chunk, 2)

    check(60)
    with refused(f"but the limit is {58 * each}"):
        check(58)


def test_too_many_categories_are_refused_before_they_take_memory():
    table = one_column(*(f"kind {number % 8_193}" for number in range(40_000)))
    tracemalloc.start()
    with refused('column "a": 8,193 attributes'):
        infer_columns(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6


def test_standard_output_is_the_same_bytes_on_windows(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252", newline="\r\n"))
    append_rows(standard_output(), [["🦓", 1]])
    sys.stdout.flush()
    assert sys.stdout.buffer.getvalue() == "🦓,1\r\n".encode()
