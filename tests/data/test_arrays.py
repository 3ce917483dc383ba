import zipfile

import hdf5storage
import numpy as np
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import sparsefr as sf
from sparsefr.data import limits

X = np.random.default_rng(0).normal(size=(10, 64))
y = np.arange(10) % 3
FACES = sf.synthetic_faces(2, 5, (20, 20)).data
STACK = X[:, :24].reshape(10, 6, 4)


@pytest.fixture(params=[".mat", "-v7.3.mat", ".npz"])
def save(request, tmp_path):
    def save(**arrays):
        path = tmp_path / f"set{request.param}"
        if request.param == "-v7.3.mat":
            save_hdf5(path, {name: np.asarray(array) for name, array in arrays.items()})
        else:
            scipy.io.savemat(path, arrays) if request.param == ".mat" else np.savez(path, **arrays)
        return path

    return save


def save_hdf5(path, arrays):
    """Save as MATLAB does with -v7.3, where a list of names is a cell."""
    text = {n: a for n, a in arrays.items() if getattr(a, "dtype", X.dtype).kind == "U"}
    arrays = arrays | {name: names.astype(object) for name, names in text.items()}
    hdf5storage.savemat(str(path), arrays, store_python_metadata=False, truncate_existing=True)


@pytest.mark.parametrize(
    "arrays",
    [
        {"X": X, "y": y},
        {"a": X.T, "b": y[:, None].astype(float), "nclass": 3},
        {"fea": X, "gnd": y[None], "session": y[::-1], "weights": X[:, 0]},
    ],
)
def test_rows_or_columns_that_are_not_pictures(arrays, save):
    loaded = sf.load(save(**arrays))
    assert_array_equal(loaded.data, X)
    assert_array_equal(loaded.target, y)
    assert (loaded.image_shape, loaded.split, loaded.target.dtype) == (None, None, np.int64)


@pytest.mark.parametrize(
    "stack", [STACK, STACK.transpose(1, 2, 0), STACK[:, None], np.stack([STACK] * 3, axis=-1)]
)
def test_stacks(stack, save):
    loaded = sf.load(save(images=stack, labels=np.array(["ann", "bobby"] * 5)))
    assert loaded.image_shape == (6, 4)
    assert list(loaded.target[:2]) == ["ann", "bobby"]
    assert_allclose(loaded.data, X[:, :24], rtol=1e-6)


def test_flattened_pictures_come_out_in_row_order(save):
    order = "F" if save(a=1).suffix == ".mat" else "C"
    square = sf.load(save(X=[p.ravel(order) for p in FACES.reshape(-1, 20, 20)], y=y))
    assert square.image_shape == (20, 20)
    assert_array_equal(square.data, FACES)
    flat = [picture.ravel(order) for picture in STACK]
    assert_array_equal(sf.load(save(X=flat, y=y), image_shape=(6, 4)).data, X[:, :24])
    halved = sf.load(save(X=flat, y=y, image_shape=(6, 4)), image_shape=(3, 2))
    assert_allclose(halved.data, STACK.reshape(10, 3, 2, 2, 2).mean(axis=(2, 4)).reshape(10, 6))
    with pytest.raises(sf.InputError, match="25 pixels.*24 features"):
        sf.load(save(X=flat, y=y), image_shape=(5, 5))
    with pytest.raises(sf.InputError, match="image_shape in.*25 pixels.*24 features"):
        sf.load(save(X=flat, y=y, image_shape=(5, 5)))


@pytest.mark.parametrize(
    "names",
    [
        "x_train y_train x_test y_test",
        "Train_DAT trainlabels Test_DAT testlabels",
        "Xtr Ytr Xte Yte",
        "X y X_test y_test",
        "tr_dat trls tt_dat ttls",
        "gallery gallery_id probe probe_id",
    ],
)
@pytest.mark.parametrize("n_train", [5, 6])
def test_a_split_is_kept(names, n_train, save):
    parts = X[:n_train, :6].T, y[:n_train], X[n_train:, :6].T, y[n_train:]
    loaded = sf.load(save(**dict(zip(names.split(), parts, strict=True))))
    assert_array_equal(loaded.data, X[:, :6])
    assert_array_equal(loaded.target, y)
    assert [list(rows) for rows in loaded.split] == [[*range(n_train)], [*range(n_train, 10)]]


@pytest.mark.parametrize("names", ["x_val y_val", "Xval Yval", "valid_images valid_labels"])
def test_validation_samples_are_kept_and_test_only_if_nothing_else_does(names, save):
    given = dict(zip(names.split(), (X[4:7], y[4:7]), strict=True), x_train=X[:4], y_train=y[:4])
    assert [list(rows) for rows in sf.load(save(**given)).split] == [[0, 1, 2, 3], [4, 5, 6]]
    loaded = sf.load(save(**given, x_test=X[7:], y_test=y[7:]))
    assert_array_equal(loaded.data, X)
    assert [list(rows) for rows in loaded.split] == [[0, 1, 2, 3], [7, 8, 9]]
    assert "3 in neither" in repr(loaded)


def test_a_labelled_set_of_no_known_part_gets_a_warning(save):
    path = save(x_train=X, y_train=y, x_test=X, y_test=y, x_dev=X[:3], y_dev=y[:3])
    with pytest.warns(UserWarning, match="samples in x_dev"):
        assert len(sf.load(path).data) == 20


@pytest.mark.filterwarnings("ignore:Test class 0")
def test_a_split_saved_as_indices_or_masks(save):
    rows = np.arange(10) + (save(a=1).suffix == ".mat")
    for train, test in ((rows[y > 0], rows[y == 0]), (y > 0, y == 0)):
        split = sf.load(save(fea=X, gnd=y, trainIdx=train, testIdx=test)).split
        assert [list(part) for part in split] == [[1, 2, 4, 5, 7, 8], [0, 3, 6, 9]]


@pytest.mark.parametrize(
    "arrays", [{"X": X[:, :10], "y": y}, {"X": X, "Z": X, "y": y}, {"X": X, "y": y[1:]}, {"X": X}]
)
def test_ambiguity_lists_the_arrays(arrays, save):
    with pytest.raises(sf.InputError, match=r"Its arrays: X \(10, "):
        sf.load(save(**arrays))


def test_one_vector_labels_both_parts(save):
    loaded = sf.load(save(FaceTrain=X[:5], FaceTest=X[5:], who=y[:5]))
    assert list(loaded.target) == [*y[:5]] * 2 and list(loaded.split[1]) == [5, 6, 7, 8, 9]


@pytest.mark.parametrize("names", ["X y", "x_train y_train"])
def test_unlabelled_test_samples_do_not_borrow_labels(names, save):
    path = save(**dict(zip(names.split(), (X[:5], y[:5]), strict=True)), x_test=X[5:])
    with pytest.warns(UserWarning, match="samples in x_test"):
        assert_array_equal(sf.load(path).data, X[:5])


@pytest.mark.parametrize("codes", [np.eye(3)[y], np.eye(3)[y].T, 2 * np.eye(3)[y] - 1])
def test_one_hot_labels(codes, save):
    loaded = sf.load(path := save(features=X.T, H=codes))
    assert_array_equal(loaded.data, X)
    assert_array_equal(loaded.target, y + (path.suffix == ".mat"))


def test_keys_settle_what_is_unclear(save):
    path = save(A=X, B=2 * X, first=y, second=y[::-1])
    with pytest.raises(sf.InputError, match="of A.*of B.*data_key= and label_key="):
        sf.load(path)
    loaded = sf.load(path, data_key="B", label_key="second")
    assert_array_equal(loaded.data, 2 * X)
    assert_array_equal(loaded.target, y[::-1])
    assert "samples from B; labels from second" in repr(loaded)
    both = sf.load(path, data_key=["B", "A"], label_key=["first", "second"])
    assert_array_equal(both.data[both.split[1]], X)
    assert_array_equal(both.target[both.split[1]], y[::-1])
    with pytest.raises(sf.InputError, match="no array 'C'"):
        sf.load(path, data_key="C")


def test_a_row_counter_is_no_feature(save):
    samples, labels = np.column_stack([np.tile(X, (2, 1)), np.arange(20)]), np.tile(y, 2)
    loaded = sf.load(path := save(X=samples, y=labels))
    assert_array_equal(loaded.data, samples[:, :-1])
    assert "left out feature 64" in repr(loaded)
    assert_array_equal(sf.load(path, drop=[]).data, samples)
    assert_array_equal(sf.load(path, drop=0).data, samples[:, 1:-1])
    with pytest.raises(sf.InputError, match="no headings"):
        sf.load(path, drop="id")


def test_labels_that_all_differ(save):
    with pytest.raises(sf.InputError, match="Nearly every label differs.*label_key="):
        sf.load(save(X=X, order=np.arange(10)))
    with pytest.warns(UserWarning, match="Nearly every label differs"):
        assert len(sf.load(save(X=X, labels=np.arange(10))).data) == 10


def test_a_huge_sparse_matrix_counts_only_if_it_is_the_samples(tmp_path):
    huge = scipy.sparse.eye_array(30_000, 40_000, format="csc")
    scipy.io.savemat(tmp_path / "a.mat", {"X": X, "y": y, "graph": huge})
    assert_array_equal(sf.load(tmp_path / "a.mat").data, X)
    scipy.io.savemat(tmp_path / "a.mat", {"X": huge, "y": np.arange(30_000) % 2})
    with pytest.raises(sf.InputError, match="over the limit"):
        sf.load(tmp_path / "a.mat")


def test_hdf5_structs_and_cells_are_read_within_the_limit(tmp_path, monkeypatch):
    save_hdf5(tmp_path / "a.mat", {"faces": {"images": cells(STACK), "label": y}})
    assert_array_equal(sf.load(tmp_path / "a.mat").data, X[:, :24])
    monkeypatch.setattr(limits, "MAX_BYTES", STACK.nbytes)
    monkeypatch.delattr("pymatreader.read_mat")
    with pytest.raises(sf.InputError, match="over the limit"):
        sf.load(tmp_path / "a.mat")


def test_bad_files(save, monkeypatch):
    with pytest.raises(sf.InputError, match="row 2 of the samples in"):
        sf.load(save(X=np.where(y[:, None] == 2, np.nan, X)[:4], y=y[:4]))
    path = save(X=X, y=y)
    with monkeypatch.context() as patch, pytest.raises(sf.InputError, match="over the limit"):
        patch.setattr(limits, "MAX_BYTES", X.nbytes - 1)
        sf.load(path)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(sf.InputError, match="damaged"):
        sf.load(path)


def test_matlab_sparse_samples_and_cells_of_names(tmp_path):
    names = np.array(["ann", "bob"] * 5, dtype=object)
    scipy.io.savemat(tmp_path / "a.mat", {"X": scipy.sparse.csc_array(X), "who": names})
    loaded = sf.load(tmp_path / "a.mat")
    assert_array_equal(loaded.data, X)
    assert list(loaded.target) == list(names)


def cells(items):
    array = np.empty(len(items), dtype=object)
    array[:] = list(items)
    return array


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize(
    "arrays",
    [
        {"faces": {"images": STACK, "label": y, "session": y[::-1]}},
        {"train": {"X": STACK[:7], "y": y[:7]}, "test": {"X": STACK[7:], "y": y[7:]}},
        {"faces": np.rec.fromarrays([cells(STACK), cells(y)], names="image,label")},
        {"images": cells(STACK), "y": y},
        {"images": STACK, "y": y, "options": {"projection": X, "order": y}},
    ],
)
def test_matlab_structs_and_cells_of_pictures(arrays, compress, tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", arrays, do_compression=compress)
    loaded = sf.load(tmp_path / "a.mat")
    assert_array_equal(loaded.data, X[:, :24])
    assert_array_equal(loaded.target, y)


@pytest.mark.parametrize("holder", [cells([np.zeros((300, 300))] * 2), {"X": np.zeros((600, 300))}])
def test_the_contents_of_cells_and_structs_count_before_they_are_read(
    holder, tmp_path, monkeypatch
):
    scipy.io.savemat(tmp_path / "a.mat", {"a": holder, "y": [1, 2]}, do_compression=True)
    monkeypatch.setattr(limits, "MAX_BYTES", 10**6)
    monkeypatch.delattr(scipy.io, "loadmat")
    with pytest.raises(sf.InputError, match="over the limit"):
        sf.load(tmp_path / "a.mat")


@pytest.mark.parametrize(
    ("start", "replacement", "message"),
    [
        (124, b"\0\2", "damaged"),
        (144, b"\x11", "categorical.*cellstr"),
        (0, b"# Octave\n" * 20, "-v7"),
    ],
)
def test_matlab_forms_that_cannot_be_read(start, replacement, message, tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"X": X, "y": y})
    with (tmp_path / "a.mat").open("r+b") as stream:  # the version, a variable's class, or all
        stream.seek(start)
        stream.write(replacement)
    with pytest.raises(sf.InputError, match=message):
        sf.load(tmp_path / "a.mat")


def test_pickles_are_not_loaded(tmp_path):
    np.savez(tmp_path / "a.npz", X=X, y=y.astype(object))
    with pytest.raises(sf.InputError, match="'y'.*pickled"):
        sf.load(tmp_path / "a.npz")


def test_a_huge_array_is_refused_from_its_header(tmp_path):
    header = {"descr": "|u1", "fortran_order": False, "shape": (10**6, 10**6)}
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive, archive.open("X.npy", "w") as stream:
        np.lib.format.write_array_header_1_0(stream, header)
    with pytest.raises(sf.InputError, match="limit of 4 GiB"):
        sf.load(tmp_path / "a.npz")
