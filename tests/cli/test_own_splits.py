"""What the commands do with a source's own split."""

import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from sklearn.model_selection import KFold, ShuffleSplit
from typer.testing import CliRunner

import sparsefr as sf
from sparsefr.cli import app

FACES = sf.synthetic_faces(3, 4, (16, 14))
NAMED = replace(FACES, target=np.repeat(["ann", "bob", "cy"], 4))
WITHOUT_CY = np.array([0, 1, 4, 5]), np.array([2, 6, 8])

pytestmark = pytest.mark.filterwarnings("ignore:.*no training sample")


@pytest.fixture
def folder(tmp_path):
    """train/ with ann and bob, and test/ with cy too."""
    for part, rows in zip(("train", "test"), WITHOUT_CY, strict=True):
        for row in rows:
            path = tmp_path / part / NAMED.target[row] / f"{row}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(NAMED.data[row].reshape(16, 14).astype(np.uint8)).save(path)
    return tmp_path


@pytest.mark.parametrize("options", [[], ["--train-per-class", "1"]])
def test_evaluate_refuses_a_class_that_only_tests(options, folder):
    result = CliRunner().invoke(app, ["evaluate", str(folder), "--model", "ridge", *options])
    assert result.exit_code == 2 and "Error: Class cy is tested but never" in result.stderr


@pytest.mark.parametrize("cv", [[WITHOUT_CY], KFold(3)])
def test_fixed_splits_must_train_on_every_class(cv):
    with pytest.raises(sf.InputError, match="cy is tested but never trained on"):
        sf.evaluate("ridge", NAMED, cv)


def test_random_splits_name_the_classes_that_they_miss():
    lone = replace(NAMED, target=np.array([*NAMED.target[:-1], "dan"]))
    with pytest.warns(UserWarning, match="dan is tested.* in 1 of the 4 random splits"):
        assert len(sf.evaluate("ridge", lone, KFold(4, shuffle=True, random_state=0))) == 4
    with pytest.warns(UserWarning, match="random splits"):
        sf.evaluate("ridge", NAMED, ShuffleSplit(1, train_size=2, random_state=0))


def test_predict_enrols_only_the_training_part(folder):
    def labels(gallery):
        command = ["predict", str(gallery), str(folder / "test"), "--model", "ridge", "--json"]
        rows = json.loads(CliRunner().invoke(app, command).stdout)
        return [(row["label"], row["sci"]) for row in rows]

    assert labels(folder) == labels(folder / "train")
    assert {label for label, _ in labels(folder)} == {"ann", "bob"}
