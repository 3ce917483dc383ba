import inspect
import json

import numpy as np
import pytest
from typer.testing import CliRunner

import sparsefr as sf
from sparsefr.cli import app, options

X = np.repeat(np.eye(2, 3), 4, axis=0) + np.random.default_rng(0).uniform(0, 0.1, (8, 3))
y = np.repeat([1, 2], 4)


def run(*arguments):
    return CliRunner().invoke(app, [*map(str, arguments), "--model", "ridge", "--json"])


def test_the_commands_have_every_option_of_load():
    assert [*inspect.signature(sf.load).parameters][1:] == [*options.READING]


@pytest.mark.parametrize("command", ["evaluate", "compare", "predict"])
def test_each_command_takes_keys_and_says_what_it_read(command, tmp_path):
    np.savez(path := tmp_path / "a.npz", A=X, B=X, first=y, second=y)
    np.savez(tmp_path / "q.npz", X)
    more = {"predict": [tmp_path / "q.npz"], "compare": ["--solver", "direct"]}.get(command, [])
    assert "with --data-key and --label-key," in run(command, path, *more).stderr
    result = run(command, path, *more, "--data-key", "B", "--label-key", "second")
    assert result.exit_code == 0 and "samples from B; labels from second" in result.stderr


def test_table_options_reach_the_test_part_and_the_queries(tmp_path):
    lines = [
        f"{name};1.{a:03.0f};{b:.0f};x" for name, (a, b, _) in zip("ЖЖЖЖЯЯЯЯ", X * 900, strict=True)
    ]
    for name in ("a.csv", "b.csv"):
        (tmp_path / name).write_text("\n".join(["кто;а;б;в", *lines]), "cp1251")
    a, b = tmp_path / "a.csv", tmp_path / "b.csv"
    given = ["--encoding", "cp1251", "--drop", "в"]
    assert "--decimal '.' or --decimal ','" in run("evaluate", a, *given).stderr
    given += ["--decimal", ","]
    [row] = json.loads(run("evaluate", a, "--test", b, *given).stdout)
    assert (row["n_train"], row["n_test"]) == (8, 8)
    assert [row["label"] for row in json.loads(run("predict", a, b, *given).stdout)] == [
        *"ЖЖЖЖЯЯЯЯ"
    ]
    assert "is an input" in run("evaluate", a, "--test", b, *given, "--output", b).stderr
