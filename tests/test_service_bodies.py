"""The service reads JSON as a parser would, refuses bad bodies cheaply, and shifts no answer."""

import json
import tracemalloc
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from starlette.exceptions import HTTPException

import tgg
from tests.made_up import toy, toy_model
from tgg.web.json_rows import read_json_rows
from tgg.web.prediction_queue import PredictionJob, PredictionQueue

NUMBERS = st.floats(allow_nan=False, allow_infinity=False)
TEXTS = st.text() | st.text('"\\[]{},: \n')


def read(body):
    return read_json_rows(bytearray(body.encode()))


@given(st.lists(TEXTS, min_size=1), st.sampled_from([None, 2]), st.booleans())
def test_any_texts_are_read(texts, indent, escaped):
    body = json.dumps({"rows": [], "texts": texts}, indent=indent, ensure_ascii=escaped)
    assert read(body) == ("texts", texts)


@given(st.dictionaries(TEXTS, NUMBERS, min_size=1))
def test_rows_are_read_as_lists_or_by_name_in_any_order(row):
    values = list(row.values())
    assert read(json.dumps({"rows": [values] * 2, "texts": []}))[1].tolist() == [values] * 2
    _, frame = read(json.dumps({"rows": [row, dict(reversed(row.items()))]}))
    assert list(frame) == list(row) and frame.values.tolist() == [values] * 2


@pytest.mark.parametrize("body", ['{"rows": [[1, 2], [3, 4]]}', '{"texts": ["a\\"", "b"]}'])
def test_one_changed_character_is_refused_or_read_as_json_reads_it(body):
    for at in range(len(body) + 1):
        for mark in ["", *'[]{}",:\\ 1x']:
            for changed in (body[:at] + mark + body[at:], body[:at] + mark + body[at + 1 :]):
                with suppress(HTTPException):
                    kind, items = read(changed)
                    found = {"texts": items} if kind == "texts" else {"rows": items.tolist()}
                    assert found == json.loads(changed)


@pytest.mark.parametrize(
    ("start", "repeated", "message"),
    [
        ('{"rows": [', json.dumps(["0,5"] * 768) + ",", "row 1, column 1: '0,5' is not a number"),
        ('{"rows": [', "[" + "0," * 99_999 + "0],", "row 1: it has more values"),
        ('{"rows": [', "[1],", "at most 1,000"),
        ('{"rows": [', "[],", "row 1: it is empty"),
        ('{"rows": [', "[", "row 1: expected a flat list"),
        ('{"rows": [{', '"a": 1,', "row 1: expected a flat list"),
        ('{"rows": [[1],', "[1, 2],", "row 2: it has 2 numbers"),
        ('{"rows": [[1],', '{"a": 1},', "row 2: its columns"),
        ('{"rows": [{"a": 1},', '{"b": 1},', "row 2: its columns"),
        ('{"rows": [', "[1, NaN],", "row 1, column 2"),
        ('{"rows": [', '{"a": null},', "row 1, column 'a'"),
        ('{"texts": [', "1,", "text 1: expected a string"),
        ('{"texts": ["', "\\n", "text 1: expected a string"),
        ("{", '"texts": [],', "only once"),
        ("{", '"other": 1,', "give only"),
    ],
    ids=lambda value: value[:20],
)
def test_a_large_bad_body_is_refused_at_its_first_fault(start, repeated, message):
    body = bytearray((start + repeated * (20_000_000 // len(repeated))).encode())
    tracemalloc.start()
    try:
        with pytest.raises(HTTPException, match=message):
            read_json_rows(body)
        assert tracemalloc.get_traced_memory()[1] < len(body) / 10
    finally:
        tracemalloc.stop()


def test_a_row_that_a_reader_drops_fails_its_request(tmp_path, monkeypatch):
    toy_model().save(tmp_path / "model")
    queue, predict = PredictionQueue(tmp_path / "model", {}), tgg.Model.predict_frame
    monkeypatch.setattr(tgg.Model, "predict_frame", lambda model, rows: predict(model, rows[1:]))
    with pytest.raises(tgg.TggError, match="only 2 of the 3 rows"):
        queue.submit(PredictionJob("features", toy().test.features[:3], {})).result()
