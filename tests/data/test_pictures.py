import io
import shutil
import tracemalloc
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from PIL.ImageOps import invert

import sparsefr as sf
from sparsefr.data import limits

GRAY = np.add.outer(12 * np.arange(16), 5 * np.arange(12)).astype(np.uint8)
PICTURE = Image.fromarray(GRAY)
DEEP = Image.fromarray(GRAY.astype(np.uint16) * 257)


def encoded(image=PICTURE, format="PNG", **options):
    stream = io.BytesIO()
    image.save(stream, format, **options)
    return stream.getvalue()


def with_palette():
    """The picture, exactly, under a palette whose indices differ from its grays."""
    image = Image.frombytes("P", PICTURE.size, (255 - GRAY).tobytes())
    image.putpalette(np.repeat(np.arange(255, -1, -1), 3).tolist())
    return image


def turned(format):
    exif = Image.Exif()
    exif[0x0112] = 6
    return encoded(PICTURE.transpose(Image.Transpose.ROTATE_90), format, exif=exif)


@pytest.fixture(params=["folder", "zip"])
def write(request, tmp_path):
    """Save {name: bytes}, or a picture under each name of a list, as a folder or as a zip."""

    def write(files):
        files = files if isinstance(files, dict) else dict.fromkeys(files, encoded())
        for name, content in files.items():
            (tmp_path / "faces" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "faces" / name).write_bytes(content)
        folder = str(tmp_path / "faces")
        return folder if request.param == "folder" else shutil.make_archive(folder, "zip", folder)

    return write


@pytest.mark.filterwarnings("error")
def test_a_subfolder_a_person_among_clutter(write):
    clutter = ["w/README", "w/s2/ftp.LOG", "w/s2/.DS_Store", "w/s2/Thumbs.db", "__MACOSX/w/a.png"]
    files = dict.fromkeys(clutter, b"\0\1") | {"w/NOTES": b"Taken in May.\n"}
    files |= dict.fromkeys(["w/s10/1.png", "w/s2/10.png", "w/s2/9.png"], encoded())
    faces = sf.load(write(files))
    assert list(faces.names) == ["s2/9.png", "s2/10.png", "s10/1.png"]
    assert list(faces.target) == ["s2", "s2", "s10"]
    assert (faces.image_shape, faces.split, faces.value_range) == ((16, 12), None, (0, 255))
    assert_array_equal(faces.data, [GRAY.ravel()] * 3)


FORMS = {
    "a.pgm": encoded(format="PPM"),
    "a.JPG": encoded(format="JPEG", quality=100),
    "a.Bmp": encoded(PICTURE.convert("RGB"), "BMP"),
    "a.gif": encoded(format="GIF"),
    "a.tif": encoded(format="TIFF"),
    "a.webp": encoded(format="WEBP", lossless=True),
    "a.happy": encoded(format="GIF"),
    "bare": encoded(),
    "png.jpg": encoded(),
    "palette.png": encoded(with_palette(), transparency=b"\x80\xff"),
    "alpha.png": encoded(PICTURE.convert("RGBA")),
    "gray-alpha.png": encoded(PICTURE.convert("LA")),
    "cmyk.tif": encoded(PICTURE.convert("CMYK"), "TIFF"),
    "deep.png": encoded(DEEP),
    "deep.tif": encoded(DEEP, "TIFF"),
    "deep.pgm": encoded(DEEP, "PPM"),
    "ten-bits.pgm": b"P5 12 16 1020\n" + (GRAY * np.uint16(4)).astype(">u2").tobytes(),
    "float.tif": encoded(Image.fromarray(GRAY / np.float32(255)), "TIFF"),
    "white-is-zero.tif": encoded(
        Image.fromarray(65535 - np.asarray(DEEP)), "TIFF", tiffinfo={262: 0}
    ),
    "twelve-bits.tif": encoded(Image.fromarray((GRAY * (4095 / 255)).astype(np.uint16)), "TIFF"),
    "int32.tif": encoded(Image.fromarray(GRAY.astype(np.int32)), "TIFF"),
    "only-alpha.png": encoded(Image.merge("LA", [Image.new("L", (12, 16)), invert(PICTURE)])),
    "bad-exif.png": encoded(exif=b"Exif\0\0not TIFF"),
    "bad-exif.webp": encoded(format="WEBP", lossless=True, exif=b"Exif\0\0not TIFF"),
    "cut-exif.jpg": encoded(format="JPEG", quality=100, exif=b"Exif\0\0II*\0\x08\0\0\0\x09\0"),
    "turned.jpg": turned("JPEG"),
    "turned.png": turned("PNG"),
    "turned.tif": turned("TIFF"),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_gray_picture(name, write):
    faces = sf.load(write({f"ann/{name}": FORMS[name], f"bob/{name}": FORMS[name]}))
    assert faces.image_shape == GRAY.shape
    assert_allclose(faces.data[0], GRAY.ravel(), atol=5 if b"JFIF" in FORMS[name] else 0.07)


@pytest.mark.parametrize(("dtype", "white"), [("u2", 4095), ("u2", 65535), ("f4", 1.01)])
def test_a_data_set_has_one_gray_scale(dtype, white, write):
    shares = np.array([GRAY / GRAY.max(), GRAY / 5000])
    bright, dark = (encoded(Image.fromarray((s * white).astype(dtype)), "TIFF") for s in shares)
    faces = sf.load(write({"ann/1.tif": bright, "bob/1.tif": dark}))
    assert_allclose(faces.data, 255 * shares.reshape(2, -1), atol=0.07)


def test_sizes_are_made_equal_and_reported(write):
    large = encoded(Image.fromarray(np.kron(GRAY, np.ones((2, 2), np.uint8))))
    path = write({"a/1.png": large, "a/2.png": encoded(), "b/1.png": encoded()})
    with pytest.warns(UserWarning, match="1 of 3 were resized to 16 x 12"):
        assert_array_equal(sf.load(path).data, [GRAY.ravel()] * 3)
    small = sf.load(path, image_shape=(8, 6))
    assert small.image_shape == (8, 6)
    assert_allclose(small.data, [GRAY.reshape(8, 2, 6, 2).mean(axis=(1, 3)).ravel()] * 3)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("2.png", encoded()[:-30]),
        ("2.pgm", encoded(format="PPM")[:-30]),
        ("2.jpg", encoded(format="JPEG")[:-30]),
        ("2.jpg", b""),
        ("2.jpg", b"<html>Not found</html>"),
        ("2.heic", b"\0\0\0\x18ftypheic"),
        ("2", encoded()[:12]),
        ("2", b""),
    ],
    ids=range(8),
)
def test_an_unreadable_picture_is_named(name, content, write):
    with pytest.raises(sf.InputError, match=f"bob.{name}"):
        sf.load(write({"ann/1": encoded(), "bob/1": encoded(), f"bob/{name}": content}))


def test_unknown_files_are_reported(write):
    with pytest.warns(UserWarning, match="b/2.cr2"):
        faces = sf.load(write({"a/1.png": encoded(), "b/1.png": encoded(), "b/2.cr2": b"\0\1"}))
    assert len(faces.data) == 2


def test_ar(write):
    names = [f"{sex}-{n:03d}-{i:02d}" for sex in "mw" for n in (1, 2, 50) for i in range(1, 27)]
    files = {f"AR/{name}.pgm": FORMS["a.pgm"] for name in names[::2]}
    faces = sf.load(write(files | {f"AR/{n.upper()}.BMP": FORMS["a.Bmp"] for n in names[1::2]}))
    assert list(faces.target) == [name[:5] for name in names]
    assert_array_equal(faces.data, [GRAY.ravel()] * len(names))


@pytest.mark.parametrize(
    ("names", "pattern", "people"),
    [
        (["ann_lee_01.png", "bob (2).png", "s3-1.png"], None, ["ann_lee", "bob", "s3"]),
        (["al_1 (2).png", "al_1.png", "bo_1 - Copy.png"], None, ["al", "al", "bo"]),
        (["s_1 (1).png", "s_1 (2).png", "s_2 (1).png"], None, ["s_1", "s_1", "s_2"]),
        (["1_1.png", "1_2.png", "12_1.png"], None, ["1", "1", "12"]),
        (["subject01.sad", "subject02.wink"], None, ["subject01", "subject02"]),
        (["yaleB01_P00A+000E+00.pgm", "yaleB02_P00A+000E-20.pgm"], None, ["yaleB01", "yaleB02"]),
        (["ann_sad.png", "bob_glad.png"], "^([^_]+)_", ["ann", "bob"]),
        (["ann/may/1.png", "bob/1.png"], None, ["ann", "bob"]),
        (
            ["may/ann/1.png", "may/bob/1.png", "sep/ann/1.png"],
            "([^/]+)/[^/]+$",
            ["ann", "bob", "ann"],
        ),
        (["=1+1/a.png", "[red]/a.png", "Zoe\u0308 B/é.png"], None, ["=1+1", "[red]", "Zoë B"]),
    ],
)
def test_people_from_names(names, pattern, people, write):
    assert list(sf.load(write(names), pattern=pattern).target) == people


@pytest.mark.parametrize(
    ("names", "pattern", "message"),
    [
        (["IMG_001.png", "DSC_002.png"], None, "pattern='"),
        (["ann_1.png", "bob_1.png", "group.png"], None, "such as group.png"),
        (["ann_1.png", "group.png"], "(.*)_", "no person in group.png"),
        (["a.png"], "(", "not a regular expression"),
        (["ann/1.png", "bob/1.png", "cover.png"], None, "outside the folders: cover.png"),
        (["may/ann/1.png", "may/bob/1.png", "sep/ann/1.png"], None, "folders within folders"),
        (["ann/1.png", "staff/bob/1.png", "staff/cy/1.png"], None, "within folders.*pattern="),
        (["Ann/1.png", "a nn/1.png"], None, "'Ann', 'a nn'.*only in case"),
        (["README"], None, "no pictures"),
    ],
)
def test_unclear_layouts(names, pattern, message, write):
    with pytest.raises(sf.InputError, match=message):
        sf.load(write(names), pattern=pattern)


@pytest.mark.parametrize(
    "names",
    [
        "test/ann/1.png train/ann/1.png train/bob/1.png",
        "test/Ann/1.png train/ann/1.png train/bob/1.png",
        "probe/ann_2.png gallery/ann_1.png gallery/bob_1.png",
        "test_set/ann_2.png training-data/ann/1.png training-data/bob/1.png",
        "ann/test/1.png ann/train/1.png bob/train/1.png",
    ],
)
def test_folders_that_name_parts_are_a_split(names, write):
    faces = sf.load(write(names.split()))
    assert [list(faces.target[rows]) for rows in faces.split] == [["ann", "bob"], ["ann"]]


def test_unlabelled_test_pictures_are_passed_over(write):
    with pytest.warns(UserWarning, match="1 unlabelled.*q1.png"):
        faces = sf.load(write(["test-data/q1.png", "train-data/a/1.png", "train-data/b/1.png"]))
    assert (list(faces.target), faces.split, len(faces.data)) == (["a", "b"], None, 2)


def test_a_second_folder_tests(tmp_path):
    for name in ("one/ann", "one/bob", "two/ann", "two/bob"):
        (tmp_path / name).mkdir(parents=True)
        PICTURE.resize((12, 16) if "one" in name else (24, 32), 0).save(tmp_path / name / "1.png")
    faces = sf.load(tmp_path / "one", test=tmp_path / "two")
    assert [list(faces.target[rows]) for rows in faces.split] == [["ann", "bob"]] * 2
    assert_array_equal(faces.data, [GRAY.ravel()] * 4)
    with pytest.raises(sf.InputError, match="data_key= does not apply"):
        sf.load(tmp_path / "one", data_key="X")


def test_a_validation_folder_keeps_the_split(write):
    with pytest.warns(UserWarning, match="Test class ann.*no training sample"):
        faces = sf.load(write(["test/ann/1.png", "train/bob/1.png", "val/cy/1.png"]))
    assert [list(faces.target[rows]) for rows in faces.split] == [["bob"], ["ann"]]


def test_resizing_takes_memory_in_proportion_to_the_picture(tmp_path):
    strip = np.random.default_rng(0).integers(0, 256, (2, 200_000), dtype=np.uint8)
    Image.fromarray(strip).save(tmp_path / "strip.pgm")
    tracemalloc.start()
    row = sf.read_picture(tmp_path / "strip.pgm", (96, 100))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(row[:100], strip[0].reshape(100, -1).mean(axis=1), rtol=1e-6)
    assert peak < 100 * strip.size


def test_linked_folders_load_once(tmp_path):
    for name in ("faces/ann", "elsewhere"):
        (tmp_path / name).mkdir(parents=True)
        PICTURE.save(tmp_path / name / "1.png")
    (tmp_path / "faces/bob").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "faces/ann/up").symlink_to(tmp_path / "faces")
    assert list(sf.load(tmp_path / "faces").names) == ["ann/1.png", "bob/1.png"]


@pytest.mark.parametrize("side", [9_000, 60_000])
def test_a_huge_picture_is_refused_from_its_header(side, write):
    with pytest.raises(sf.InputError, match="big.pgm.*limit of 80,000,000"):
        sf.load(write({"a/big.pgm": f"P5 {side} {side} 255\n".encode()}))


def test_too_many_pixels_are_refused_from_the_headers(write):
    files = {f"{person}/1.pgm": b"P5 8000 8000 255\n" for person in range(20)}
    with pytest.raises(sf.InputError, match="limit of 4 GiB.*image_shape"):
        sf.load(write(files))


def test_a_zip_past_the_limit_or_damaged(tmp_path, monkeypatch):
    path = tmp_path / "faces.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a/1.pgm", bytes(10**6))
    monkeypatch.setattr(limits, "MAX_BYTES", 10**5)
    with pytest.raises(sf.InputError, match="Unpacked.*limit"):
        sf.load(path)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(sf.InputError, match="faces.zip: it is damaged"):
        sf.load(path)


def test_a_query_matches_the_gallery(tmp_path):
    for person in "ab":
        (tmp_path / person).mkdir()
        PICTURE.save(tmp_path / person / "1.png")
    gallery = sf.load(tmp_path, image_shape=(7, 5))
    query = sf.read_picture(tmp_path / "a/1.png", gallery.image_shape, gallery.value_range)
    assert_array_equal(query, gallery.data[0])
    signed = sf.read_picture(tmp_path / "a/1.png", value_range=(-1, 1))
    assert_allclose(signed, GRAY.ravel() / 127.5 - 1, atol=1e-6)
    with pytest.raises(sf.InputError, match="absent.png"):
        sf.read_picture(tmp_path / "absent.png")
