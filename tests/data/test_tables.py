import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import sparsefr as sf

CLEAN = "label,a,b\nZoë,1.5,2\n=1+1,-3,4.25\nZoë,5,6\n=1+1,7,8\n"
VALUES = [[1.5, 2], [-3, 4.25], [5, 6], [7, 8]]


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8", **options):
        (tmp_path / "a.csv").write_bytes(text.encode(encoding))
        return sf.load(tmp_path / "a.csv", **options)

    return load


def each_line(change):
    return "".join(change(i, line) + "\n" for i, line in enumerate(CLEAN.splitlines()))


FORMS = {
    "clean": CLEAN,
    "excel": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "spaces": CLEAN.replace(",", " , "),
    "quoted": each_line(lambda i, line: '"' + line.replace(",", '","') + '"'),
    "title and gaps": "Faces,,\n,,\n" + CLEAN.replace("\nZ", "\n\nZ") + ",,\n",
    "empty columns": each_line(lambda i, line: f",{line},"),
    "export details": "Exported by,Ann\nYear,2024\n\n" + CLEAN,
    "aligned": each_line(lambda i, line: "".join(f"{cell:>8}" for cell in line.split(","))),
    "camel-case ids": each_line(lambda i, line: f"{7 * i or 'patientId'},{line}"),
    "no header": CLEAN.split("\n", 1)[1],
    "another heading": CLEAN.replace("label", "who"),
    "row numbers": each_line(lambda i, line: f"{i or ''},{line}"),
    "ids": each_line(lambda i, line: f"{line},{i or 'ID'}"),
    "file names": each_line(lambda i, line: f"{i}.png,{line}" if i else f"photo,{line}"),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", FORMS)
def test_forms_give_the_clean_result(form, load):
    table = load(FORMS[form])
    assert_array_equal(table.data, VALUES)
    assert list(table.target) == ["Zoë", "=1+1"] * 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("4.25", ""), "Line 3.*empty cell in column 'b'"),
        (CLEAN.replace("4.25", "#N/A"), "Line 3.*'#N/A' in column 'b'"),
        (CLEAN.replace("4.25", "inf"), "Line 3.*'inf'"),
        (CLEAN.replace("4.25", "4,25"), "Line 3.*4 cells"),
        (CLEAN.replace("4.25", '"4,250"'), "Line 3.*decimals or thousands"),
        ("label,a,b\nx,1,12 px\nz,2,13 px\n", "Line 2.*'12 px'"),
        (CLEAN.replace("Zoë,5", ",5"), "Line 4.*no label"),
        ("class,subject,a\n1,2,3\n4,5,6\n", "'class', 'subject'"),
        ("1,.5,3\n1,.6,3\n2,.7,4\n2,.8,4\n", "which column.*label_column="),
        ("p0,p1\n.5,3\n.6,3\n.7,4\n.8,4\n", "which column"),
        ("label,a\n", "no table"),
        ("1,2,3\n", "no table"),
        ("", "no table"),
    ],
)
def test_messages_name_the_cause(text, message, load):
    with pytest.raises(sf.InputError, match=message):
        load(text)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("name", ["Zoë", "Muñoz", "Søren"])
def test_other_encodings_are_read_and_reported(encoding, name, load):
    table = load(CLEAN.replace("Zoë", name), encoding)
    assert list(table.target) == [name, "=1+1"] * 2
    assert f"encoding {encoding}" in repr(table)
    assert "encoding" not in str(load(CLEAN).notes)


def test_a_stated_encoding(tmp_path):
    (path := tmp_path / "a.csv").write_text(CLEAN.replace("Zoë", "Мария"), "cp1251")
    assert sf.load(path, encoding="cp1251").target[0] == "Мария"
    for encoding in (None, "utf-8"):
        with pytest.raises(sf.InputError, match="not text in.*encoding="):
            sf.load(path, encoding=encoding)
    with pytest.raises(sf.InputError, match="no encoding 'ansi-ish'"):
        sf.load(path, encoding="ansi-ish")


@pytest.mark.parametrize(
    ("cells", "decimal", "values"),
    [
        ("1.200;950", ",", [1200, 950]),
        ("1.200;950", ".", [1.2, 950]),
        ("1,200;950", ".", [1200, 950]),
        ("1.200;3,5", ",", [1200, 3.5]),
        ("1.200,5;2.100", None, [1200.5, 2100]),
        ("1,200.5;2,100", None, [1200.5, 2100]),
        ("2 607,9;1'300", None, [2607.9, 1300]),
        ("1.200;0.950", None, [1.2, 0.95]),
    ],
)
def test_thousands_need_evidence_or_the_decimal_mark(cells, decimal, values, load):
    text = f"label;a;b\nx;{cells}\nz;{cells}\n"
    assert load(text, decimal=decimal).data[0].tolist() == values
    if decimal:
        with pytest.raises(sf.InputError, match="Line 2.*decimals or thousands.*decimal="):
            load(text)


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        ("1 3.0 7", [1, 3, 7]),
        ("007 7 NA", ["007", "7", "NA"]),
        ("1.1 1.10 2", ["1.1", "1.10", "2"]),
    ],
)
def test_labels_come_back_as_written(cells, labels, load):
    assert (
        load("a,Class\n" + "".join(f"0.5,{c}\n" for c in cells.split())).target.tolist() == labels
    )


def test_choosing_the_label_column(load):
    assert list(load("1,.5,3\n2,.7,4\n", label_column=-1).target) == [3, 4]
    assert list(load("a,b,c\n1,.5,3\n2,.7,4\n", label_column="a").target) == [1, 2]
    with pytest.raises(sf.InputError, match="no column 'z'.*label, a, b"):
        load(CLEAN, label_column="z")


def test_split_names_and_remarks(load):
    text = "file,set,label,a,note\n1.png,train,x,1,\n2.png,test,x,2,blurred\n3.png,train,z,3,\n"
    with pytest.warns(UserWarning, match="'note'.*not used"):
        table = load(text)
    assert_array_equal(table.data, [[1], [2], [3]])
    assert [list(table.names[rows]) for rows in table.split] == [["1.png", "3.png"], ["2.png"]]


def test_validation_rows_are_neither_a_class_nor_in_the_split(load):
    table = load("set,who,a\ntrain,x,1\nval,x,2\nTest,z,3\ntrain,z,4\n")
    assert list(table.target) == list("xxzz")
    assert [list(rows) for rows in table.split] == [[0, 3], [2]]


def test_digits_as_numpy_and_pandas_save_them(tmp_path):
    digits, path = sf.load("digits"), tmp_path / "digits.csv"
    data, target = digits.data[:150], digits.target[:150]
    for save in (
        lambda: np.savetxt(path, np.column_stack([data, target]), delimiter=","),
        lambda: np.savetxt(path, np.column_stack([target, data]), fmt="%d", delimiter="\t"),
        lambda: pd.DataFrame(data).assign(digit=target).to_csv(path),
        lambda: pd.DataFrame(data).assign(y=target).to_csv(path, index=False, sep=";", decimal=","),
        lambda: pd.DataFrame(np.column_stack([data, target])).to_csv(path, index=False),
    ):
        save()
        table = sf.load(path)
        assert_array_equal(table.data, data)
        assert_array_equal(table.target, target)
        assert table.image_shape == (8, 8)


@pytest.mark.parametrize("before", ["", "a,1\nb,2\n" * 40])
def test_a_line_past_the_limit_is_refused(tmp_path, before):
    path = tmp_path / "line.csv"
    path.write_text(before + "1," * 1_100_000 + "1\n")
    with pytest.raises(sf.InputError, match="line.csv is over the limit of 1,000,000 columns"):
        sf.load(path)
