import csv
import io
import json
import os
import pty
import subprocess

import onnx
import pandas
import pytest
from programs import BUILD, cli
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from tablemodels import FLOAT, INT64, STRING, echo, echo_matrix, echo_one, passengers

CLEAN = "id,age,1st class,home.dest\n7,20.5,1,Köln\n8,,0,Rome\n9,1250,0,Oslo\n"
SCORES = "label,score_no,score_yes\nyes,-130.5,130.5\nyes,-150,150\nyes,-1250,1250\n"
GERMAN = CLEAN.replace(",", ";").replace("20.5", "20,5")


@pytest.fixture
def score(tmp_path):
    def run(content, *arguments, model=None, status=0):
        onnx.save(model or passengers(), tmp_path / "model.onnx")
        (tmp_path / "data.csv").write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        return cli("score", "model.onnx", "data.csv", *arguments, status=status, cwd=tmp_path)

    return run


def rows_of(result):
    return list(csv.reader(io.StringIO(result.stdout)))[1:]


SAME = {
    "clean": CLEAN,
    "no last line break": CLEAN[:-1],
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "old mac lines": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": GERMAN,
    "grouped with points": GERMAN.replace("1250", "1.250"),
    "grouped with spaces": GERMAN.replace("1250", "1\u202f250,0"),
    "grouped with commas": CLEAN.replace("1250", '"1,250"'),
    "quoted decimal comma": CLEAN.replace("20.5", '"20,5"'),
    "declared separator": "sep=:\n" + CLEAN.replace(",", ":"),
    "utf-8 with a mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-32": CLEAN.encode("utf-32"),
    "quoted line break": CLEAN.replace("Oslo", '"Oslo,\r\n""north"""'),
    "all quoted": "\n".join('"' + line.replace(",", '","') + '"' for line in CLEAN.splitlines()),
    "header case and spacing": CLEAN.replace(
        "age,1st class,home.dest", " AGE ,1ST  Class,Home Dest"
    ),
    "spaces after separators": CLEAN.replace(",", ", "),
    "harmless spaces": CLEAN.replace("Oslo", " Oslo ").replace("20.5", " 20.5 "),
    "reordered": "\n".join(",".join(line.split(",")[::-1]) for line in CLEAN.splitlines()),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n , ,,\n"),
    "title": 'Passengers; all, 1912\n"as of ""today""",,,\n\n' + CLEAN,
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": CLEAN.replace("\n", ",\n").replace("dest,", "dest"),
    "repeated header": CLEAN.replace("\n9,", "\nid,age,1st class,home.dest\n9,"),
    "other spellings": CLEAN.replace(",,0", ",NA,FALSE")
    .replace(",1,", ",1.0,")
    .replace("1250", "+1.25E3"),
}


@pytest.mark.parametrize("name", SAME)
def test_files_as_people_save_them(score, name):
    assert score(SAME[name]).stdout == SCORES


@pytest.mark.parametrize(
    ("name", "note"),
    [
        ("clean", ""),
        ("title", "above line 4 was skipped"),
        ("blank rows", "rows of empty cells skipped: 4 (lines 4, 7, 10, 13)"),
    ],
)
def test_assumptions_are_told(score, name, note):
    notes = score(SAME[name].replace("Oslo", "Rome")).stderr
    assert note in notes and notes.count("\n") == bool(note)


def test_utf_16_without_a_mark_can_be_named(score):
    assert score(CLEAN.encode("utf-16-be"), "--encoding", "utf-16be").stdout == SCORES


def test_blank_lines_of_a_single_column_are_told(score):
    result = score("x\na\n\nb\n \n", model=echo_one(STRING))
    assert rows_of(result) == [["a"], ["b"]]
    assert "blank lines skipped: 2 (lines 3, 5)" in result.stderr


def test_unknown_categories_are_counted(score):
    report = json.loads(score(CLEAN + "1,2,0,Bern\n1,2,0,Oslo\n", "-o", "o.csv", "--json").stdout)
    assert report["notes"] == [
        "cells of column 'home.dest' whose category the model does not know: 3: "
        "'Oslo' (2), 'Bern' (1)"
    ]


@pytest.mark.parametrize("encoder", [OneHotEncoder, OrdinalEncoder])
def test_unknown_categories_in_a_pipeline(score, encoder):
    rows = pandas.DataFrame({"town": ["a", "b", "c"], "kind": ["u", "v", ""], "grade": [1, 2, 2]})
    settings = {"handle_unknown": "ignore"}
    if encoder is OrdinalEncoder:
        settings = {"handle_unknown": "use_encoded_value", "unknown_value": -1}
    imputer = SimpleImputer(missing_values="", strategy="constant", fill_value="u")
    columns = make_column_transformer(
        (make_pipeline(imputer, encoder(**settings)), ["town", "kind"]),
        (encoder(**settings), ["grade"]),
    )
    model = to_onnx(make_pipeline(columns, LinearRegression()).fit(rows, [1, 2, 3]), rows)
    notes = score("town,kind,grade\na,,1\nu,v,7\nb,a,2\n", model=model).stderr.splitlines()
    assert sorted(note.split("column ")[1] for note in notes) == [
        "'grade' whose category the model does not know: 1: '7' (1)",
        "'kind' whose category the model does not know: 1: 'a' (1)",
        "'town' whose category the model does not know: 1: 'u' (1)",
    ]


def test_kept_cells_that_are_guarded_are_told(score):
    content = CLEAN.replace("8,,0", "-AbC9x,,0")
    result = score(content, "--keep", "id")
    assert rows_of(result)[1][0] == "'-AbC9x"
    assert "kept column 'id'" in result.stderr and "1, such as '-AbC9x'" in result.stderr
    result = score(content, "--keep", "id", "--verbatim")
    assert rows_of(result)[1][0] == "-AbC9x" and "kept column" not in result.stderr


def test_what_cannot_be_checked_is_told(score):
    assert "line 5 may be a total" in score(CLEAN + "Total,1270.5,1,\n").stderr
    assert "the file's order was used" in score("a,b,c\n1,2,3\n", model=echo_matrix()).stderr


FAULTS = {
    CLEAN.replace("1250", "12x"): "line 4, column 2 ('age'): '12x' is not a number",
    CLEAN.replace("1250", "1e39"): "line 4, column 2 ('age'): '1e39' is too large",
    CLEAN.replace("1250", '"12,50"'): "line 4, column 2 ('age'): '12,50' does not fit",
    CLEAN.replace("20.5", '"1,250"'): "line 2, column 2 ('age'): '1,250' could have a decimal mark",
    GERMAN.replace("20,5", "1.250"): "line 2, column 2 ('age'): '1.250' could have a decimal mark",
    CLEAN.replace("8,,0", "8,,"): "line 3, column 3 ('1st class'): the value is missing",
    CLEAN.replace("8,,0", "8,,0.5"): "line 3, column 3 ('1st class'): '0.5' is not exactly",
    CLEAN.replace("8,,0", "8,,1.23457E+15"): "line 3, column 3 ('1st class'): '1.23457E+15' is not",
    CLEAN.replace("20.5", "20,5"): "line 2, column 5: the row has 5 cells, but line 1 has 4",
    CLEAN.replace(",0,Oslo", ""): "line 4, column 3: the row has 2 cells",
    CLEAN.replace("Rome", '"Rome'): "line 3, column 4: a quote is never closed",
    CLEAN.replace("Rome", '"Ro"me'): "line 3, column 4: text follows the closing quote",
    CLEAN.replace("Rome", '"R\n\nome"').replace("1250", "x"): "line 6, column 2",
    CLEAN.replace("Rome", "Rome "): "line 3, column 4 ('home.dest'): the outer spaces",
    CLEAN.replace("ö", "o\u0308"): "line 2, column 4 ('home.dest'): the outer spaces or separate",
    CLEAN.replace("Rome", "Ro\0me"): "line 3, column 4: there is a zero byte",
    CLEAN.encode() + b"1,2,3,K\xf6ln\n": "line 5, column 4: the text is not valid UTF-8",
    CLEAN.encode(
        "utf-16-be"
    ): "line 1, column 1: there is a zero byte, so this is not text, or its",
    CLEAN.encode("cp850"): "line 2, column 4: the text is not valid UTF-8",
    CLEAN.encode("utf-16")[:-3]: "line 4, column 4: the text is not valid UTF-16LE",
    "Title\n" + GERMAN.replace("age", "years"): "line 2: there is no column for 'age'",
    CLEAN.replace("id,", "age,"): "line 1: columns 1 ('age') and 2 ('age') could both be",
    CLEAN.partition("\n")[0]: "there are no rows",
    '"' + CLEAN: "line 1, column 1: a quote is never closed",
    "\n": "the file is empty",
    b"PK\x03\x04\x14\0": "it is a workbook",
}


@pytest.mark.parametrize("content", FAULTS, ids=FAULTS.values())
def test_faults_are_located(score, content):
    result = score(content, status=1)
    assert f"data.csv: {FAULTS[content]}" in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize(
    ("content", "arguments", "first_score"),
    [
        (GERMAN.replace("20,5", "1.250"), ["--decimal", "comma"], "1360"),
        (GERMAN.replace("20,5", "1.250"), ["--decimal", "point"], "111.25"),
        (CLEAN.replace("Köln", " Köln"), ["--text", "tidy"], "130.5"),
        (CLEAN.replace("Köln", " Köln"), ["--text", "keep"], "30.5"),
        (CLEAN.replace("ö", "o\u0308"), ["--text", "tidy"], "130.5"),
        (CLEAN.encode("cp1252"), ["--encoding", "windows-1252"], "130.5"),
        (CLEAN.encode("cp850"), ["--encoding", "cp850"], "130.5"),
        (CLEAN.replace(",", "~"), ["--separator", "~"], "130.5"),
        (CLEAN, ["--columns", "id,1st class", "--columns", "home.dest"], "117"),
        (CLEAN.partition("\n")[2], ["--header", "0", "--keep", "1"], "130.5"),
    ],
)
def test_options_settle_what_is_ambiguous(score, content, arguments, first_score):
    assert rows_of(score(content, *arguments))[0][-1] == first_score


@pytest.mark.parametrize(
    ("content", "arguments"),
    [
        ("a,b,c\n1,2.5,\n", []),
        ("Report\na;b;c\n1;2,5;\n", []),
        ("a;b;c\n1,0;2,5;\n", []),
        ("Report,,\na,b,c\n1,2.5,\n", []),
        (",a,b,c\n0,1,2.5,\n", []),
        ("0,1,2\n1,2.5,\n", []),
        (",0,1,2\n0,1,2.5,\n", []),
        ("1,2.5,\n", []),
        ("1;2,5;\n", []),
        ("2019,2020,2021\n1,2.5,\n", ["--header", "1"]),
        ("c,id,b,a\n,x,2.5,1\n", ["--columns", "a,b,c"]),
    ],
)
def test_a_matrix_takes_columns_in_order_or_as_listed(score, content, arguments):
    result = score(content, *arguments, model=echo_matrix())
    assert result.stdout == "out0[0],out0[1],out0[2]\n1,2.5,\n"


@pytest.mark.parametrize(
    ("model", "content", "message"),
    [
        (echo_matrix(), "id,a,b,c\n1,2,3,4\n", "line 1: the model takes 3 columns, but gets 4"),
        (echo_matrix(), "1,x,3\n1,2,3\n", "line 1: '1', 'x', '3' could be column names or data"),
        (echo_matrix(), "0,1,2\n5,3,1\n", "line 1: '0', '1', '2' could be column names or data"),
        (echo_matrix(), "a,b\n1,2,3\n", "line 1: the model takes 3 columns, but gets 2"),
        (echo_one(STRING), "hello\nworld\n", "line 1: 'hello' could be column names or data"),
        (echo_one(FLOAT), "a,b\n1,2\n", "line 1: the model takes 1 columns, but gets 2"),
        (passengers(strict=True), CLEAN, "line 4: "),
    ],
)
def test_files_that_do_not_fit_the_model(score, model, content, message):
    assert message in score(content, model=model, status=1).stderr


def test_one_column_may_hold_commas_and_empty_values(score):
    assert score('x\n1,5\n""\n', model=echo_one(FLOAT)).stdout == 'out0\n1.5\n""\n'


def test_large_integers_stay_exact(score):
    assert rows_of(score(f"x\n{2**62 + 1}.0\n", model=echo_one(INT64))) == [[str(2**62 + 1)]]


def test_a_model_for_single_rows(score):
    assert rows_of(score("a,b\n1,2\n3,4\n", model=echo_matrix(2, rows=1))) == [
        ["1", "2"],
        ["3", "4"],
    ]


def test_kept_columns_come_first_and_unchanged(score):
    result = score(CLEAN.replace("\n7,", "\n007,"), "--keep", "ID,home.dest", "--outputs", "label")
    assert result.stdout == "id,home.dest,label\n007,Köln,yes\n8,Rome,yes\n9,Oslo,yes\n"


def test_formulas_stay_text(score):
    cells = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", 'a;=1,"b"', "-5", "a-b"]
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows([["=id", "x"], *([c, c] for c in cells)])
    result = score(text.getvalue(), "--keep", "=id", model=echo_one(STRING))
    assert result.stdout.startswith("'=id,out0\n")
    assert rows_of(result) == [[c, c] for c in ["'" + c for c in cells[:5]] + cells[5:]]


def long_file(rows):
    return "n,x\r\n" + "".join(f'{row},"é日\r\n{row}"\r\n' for row in range(rows))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_rows_that_straddle_pieces_and_batches(score, encoding):
    model = echo(("n", INT64, [None]), ("x", STRING, [None]))
    rows = rows_of(score(long_file(70_000).encode(encoding), model=model))
    assert rows == [[str(row), f"é日\n{row}"] for row in range(70_000)]


def test_a_late_fault_leaves_the_old_output(score, tmp_path):
    (tmp_path / "out.csv").write_text("old")
    result = score(long_file(9000) + "x\r\n", "-o", "out.csv", model=echo_one(STRING), status=1)
    assert "line 18002" in result.stderr
    assert (tmp_path / "out.csv").read_text() == "old"
    assert sorted(os.listdir(tmp_path)) == ["data.csv", "model.onnx", "out.csv"]


def test_an_output_file_keeps_its_link_and_mode(score, tmp_path):
    (tmp_path / "real.csv").touch(0o600)
    (tmp_path / "out.csv").symlink_to("real.csv")
    report = json.loads(score(CLEAN, "-o", "out.csv", "--json").stdout)
    assert (report["rows"], report["columns"]) == (3, ["label", "score_no", "score_yes"])
    assert (tmp_path / "real.csv").read_text() == SCORES
    assert (tmp_path / "real.csv").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("destination", "message"),
    [
        ("data.csv", "would overwrite"),
        ("model.onnx", "would overwrite"),
        ("none/out.csv", "cannot write in"),
        (".", "is a folder"),
    ],
)
def test_bad_destinations(score, destination, message):
    assert message in score(CLEAN, "-o", destination, status=1).stderr


def test_a_first_row_of_booleans_is_data(score):
    result = score("TRUE,FALSE,TRUE\nFALSE,FALSE,true\n", model=echo_matrix())
    assert rows_of(result) == [["1", "0", "1"], ["0", "0", "1"]]


def test_a_kept_column_cannot_have_a_results_name(score):
    result = score("x,out0\n1,2\n", "--keep", "out0", model=echo_one(FLOAT), status=1)
    assert "cannot keep 'out0'" in result.stderr


def test_standard_input(tmp_path):
    onnx.save(passengers(), tmp_path / "model.onnx")
    assert cli("score", tmp_path / "model.onnx", "-", input=CLEAN).stdout == SCORES


def test_progress_shows_only_on_a_terminal(score, tmp_path):
    assert score(long_file(5000), "-o", "out.csv", model=echo_one(STRING)).stderr == ""
    terminal, stderr = pty.openpty()
    command = [BUILD / "cli/sard", "score", "model.onnx", "data.csv", "-o", "out.csv"]
    subprocess.run(command, cwd=tmp_path, stdout=subprocess.DEVNULL, stderr=stderr, check=True)
    shown = os.read(terminal, 1000)
    os.close(terminal)
    os.close(stderr)
    assert shown.startswith(b"\r4096 rows, 100%") and shown.endswith(b"\r\x1b[K")
