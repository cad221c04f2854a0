import hashlib
import io
import json
import struct
import zipfile
import zlib

import pytest
from PIL import Image

from goldloop.formats.exported import Export
from goldloop.formats.files import archives, pictures
from goldloop.formats.files.archives import zip_folder
from goldloop.formats.files.pictures import picture_type
from goldloop.formats.reading import read_rows
from goldloop.formats.rows import Kind, ReadOptions
from goldloop.formats.writers import WRITERS


def encoded(image, kind="PNG", **options):
    out = io.BytesIO()
    image.save(out, kind, **options)
    return out.getvalue()


DOT = encoded(Image.new("RGB", (2, 2), "red"))


def zipped(files, compression=zipfile.ZIP_DEFLATED):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", compression) as archive:
        for name, data in (files if isinstance(files, dict) else dict.fromkeys(files, DOT)).items():
            archive.writestr(name, data)
    return out.getvalue()


@pytest.fixture
def shown(read, tmp_path):
    """The bytes of an image's picture and thumbnail."""

    def shown(data):
        (row,) = read(zipped({"a.JPG": data}), pictures=tmp_path / "pictures")
        assert row.text == hashlib.sha256(data).hexdigest()
        return [(tmp_path / "pictures" / f"{row.text}{end}").read_bytes() for end in ("", ".thumb")]

    return shown


@pytest.mark.parametrize(
    "expected",
    [
        {"cat/a.png": (None, "cat"), "dog/b.png": (None, "dog"), "c.png": (None,)},
        {"pets/cat/a.png": (None, "cat"), "pets/dog/small/b.png": (None, "dog")},
        {"photos/a.png": (None,), "photos/b.png": (None,)},
        {"car/a.png": (None, "car"), "train/b.png": (None, "train")},
        {
            "d/train/cat/a.png": ("train", "cat"),
            "d/Valid/dog/b.png": ("val", "dog"),
            "d/test/c.png": ("test",),
        },
        {"cat/train/a.png": ("train", "cat"), "dog/test/b.png": ("test", "dog")},
        {"train/images/a.png": ("train",), "test/images/b.png": ("test",)},
        {"cat/a.png": (None, "cat"), "unlabelled/b.png": (None,)},
    ],
)
def test_folders_name_classes_and_splits(read, expected):
    rows = read(zipped(list(expected)), "a.zip")
    assert {row.extra["file"]: (row.split, *row.labels) for row in rows} == expected


def test_the_id_hides_the_class_folder_where_it_can(read, kind):
    content = zipped(["cat/a.png", "dog/b.png"])
    assert [row.id for row in read(content)] == ["a.png", "b.png"]
    assert [r.id for r in read(zipped(["cat/a.png", "dog/a.png"]))] == ["cat/a.png", "dog/a.png"]
    assert kind(content) == Kind("image", "single")
    assert kind(zipped(["a.png"])) == Kind("image", None)
    assert read(content, task="multilabel")[0].labels == (["cat"],)
    assert read(content, ignore_labels=True)[0].labels == ()


def test_clutter_is_skipped_and_a_corrupt_image_is_named(read):
    files = dict.fromkeys(["cat/a.JPG", "__MACOSX/cat/._a.JPG", ".DS_Store", "cat/Thumbs.db"], DOT)
    notes = []
    rows = read(zipped(files | {"dog/cut.png": DOT[:45], "read.me": "x"}), notes=notes)
    assert [(row.id, *row.labels) for row in rows] == [("a.JPG", "cat")]
    assert notes == [
        'Left out 1 image that cannot be read: "dog/cut.png".',
        'Ignored 1 other file: "read.me".',
    ]


@pytest.mark.parametrize(
    ("name", "metadata"),
    [
        ("set/metadata.csv", "file_name,id,labels,split,by\none/a.png,7,cat|dog,dev,x\n"),
        ("set/list.csv", "image;id;labels;split;by\nC:\\set\\one\\A.PNG;7;cat|dog;dev;x\n"),
        (
            "metadata.jsonl",
            json.dumps({"file": "a", "id": 7, "label": ["cat", "dog"], "split": "val", "by": "x"}),
        ),
    ],
)
def test_a_metadata_file_labels_the_images_it_names(read, kind, name, metadata):
    content = zipped({"set/one/a.png": DOT, "set/two/b.png": DOT, name: metadata})
    assert [(r.id, r.labels, r.split, r.extra) for r in read(content)] == [
        ("7", (["cat", "dog"],), "val", {"by": "x", "file": "set/one/a.png"}),
        ("b.png", (), None, {"file": "set/two/b.png"}),
    ]
    assert kind(content) == Kind("image", "multilabel")


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_an_export_serves_as_metadata(read, form):
    path = "cat/a.png"
    record = {"id": "7", "text": path, "image": path, "split": "val", "tier": "gold_verified"}
    record |= {"label": "dog", "extra": {"by": "x", "file": path}}
    export = b"".join(WRITERS[form].write(Export([record], Kind("image", "single"))))
    (row,) = read(zipped({path: DOT, f"export.{form}": export}))
    assert (row.id, row.labels, row.gold, row.extra) == ("7", ("dog",), True, record["extra"])


def test_metadata_without_labels_leaves_them_to_the_folders(read):
    files, notes = {"cat/a.png": DOT, "dog/b.png": DOT}, []
    rows = read(zipped(files | {"metadata.csv": "file,by\na.png,x\ngone.png,y\n"}), notes=notes)
    assert [row.labels for row in rows] == [("cat",), ("dog",)]
    assert '"gone.png"' in notes[0]


@pytest.mark.parametrize(
    ("metadata", "cause"),
    [
        ("file,split\ncat/a.png,half\n", 'a.zip, metadata.csv, line 2: "half" is not a split'),
        ("file,label\na.png,x\n", "whole path"),
        ("file,label\n../elsewhere.png,x\n", "None of the images"),
        ("shop,label\nOslo,x\n", "file_name"),
    ],
)
def test_bad_metadata_is_refused_where_it_is(refusal, metadata, cause):
    content = zipped({"cat/a.png": DOT, "dog/a.png": DOT, "metadata.csv": metadata})
    assert cause in refusal(content, "a.zip")


@pytest.mark.parametrize("encoding", ["cp932", "utf-8"])
def test_japanese_names_need_no_utf8_flag(read, encoding):
    # The second byte of 表 in Shift_JIS is a backslash.
    raw = "表紙\\犬.png".encode(encoding)
    content = zipped(["Z" * len(raw), "cat/b.png"]).replace(b"Z" * len(raw), raw)
    assert (read(content)[1].id, read(content)[1].labels) == ("犬.png", ("表紙",))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_a_plain_image_is_kept_as_it_is(shown, kind):
    data = encoded(Image.new("RGB", (600, 300), "red"), kind)
    picture, thumbnail = shown(data)
    assert picture == data
    assert (picture_type(picture), picture_type(thumbnail)) == (Image.MIME[kind], "image/jpeg")
    assert Image.open(io.BytesIO(thumbnail)).size == (256, 128)


def test_a_rotated_photograph_is_upright_and_loses_its_metadata(shown):
    image, exif = Image.new("L", (40, 20)), Image.Exif()
    image.paste(255, (0, 0, 20, 20))
    exif[0x0112], exif[0x010E] = 6, "secret"
    for data in shown(encoded(image, "JPEG", exif=exif, comment="secret")):
        upright = Image.open(io.BytesIO(data))
        assert upright.size == (20, 40)
        assert upright.getpixel((10, 5)) > 240 > 15 > upright.getpixel((10, 35))
        assert b"secret" not in data


@pytest.mark.parametrize(
    ("mode", "colour", "kind", "expected"),
    [
        ("L", 128, "JPEG", (128, 128, 128)),
        ("CMYK", (0, 255, 255, 0), "JPEG", (255, 0, 0)),
        ("RGBA", (0, 0, 0, 0), "PNG", (255, 255, 255)),
        ("LA", (0, 255), "TIFF", (0, 0, 0)),
        ("I;16", 32768, "PNG", (128, 128, 128)),
        ("I;16B", 2048, "TIFF", (128, 128, 128)),
        ("F", 0.5, "TIFF", (128, 128, 128)),
        ("RGB", (0, 0, 255), "GIF", (0, 0, 255)),
        ("1", 1, "BMP", (255, 255, 255)),
    ],
)
def test_every_kind_of_pixel_keeps_its_colour(shown, mode, colour, kind, expected):
    picture, thumbnail = shown(encoded(Image.new(mode, (8, 8), colour), kind))
    assert Image.open(io.BytesIO(picture)).mode in ("L", "RGB", "RGBA")
    pixel = Image.open(io.BytesIO(thumbnail)).convert("RGB").getpixel((4, 4))
    assert pixel == pytest.approx(expected, abs=3)


def test_a_long_image_is_scaled_down(shown):
    picture, _ = shown(encoded(Image.new("L", (8192, 8))))
    assert Image.open(io.BytesIO(picture)).size == (4096, 4)


def test_a_second_reading_decodes_nothing(shown, monkeypatch):
    first = shown(DOT)
    monkeypatch.delattr(pictures, "_decoded")
    assert shown(DOT) == first


def declaring(side):
    header = b"IHDR" + struct.pack(">II", side, side) + DOT[24:29]
    return DOT[:12] + header + struct.pack(">I", zlib.crc32(header)) + DOT[33:]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (zipped(["a.png", "../x.png"]), "points outside"),
        (zipped(["/a.png"]), "points outside"),
        (zipped({"a.png": declaring(10_000)}), '"a.png" has over 80,000,000 pixels'),
        (zipped({"a.png": declaring(60_000)}), "pixels"),
        (zipped(["a.png"], zipfile.ZIP_BZIP2), "Deflate"),
        (zipped({"a.png": b"no"}), "None of its images"),
        (zipped({"a.pdf": "Hello"}), "no images"),
        (zipped({"[Content_Types].xml": "", "xl/workbook.xml": "", "xl/a.png": DOT}), "CSV UTF-8"),
        (zipped(["a.png"])[:-10], "damaged"),
    ],
    ids=range(9),
)
def test_a_bad_zip_is_refused(refusal, content, cause):
    assert cause in refusal(content, "upload")


@pytest.mark.parametrize(
    ("limit", "cause"),
    [
        ("_RATIO_FROM_BYTES", "times its size"),
        ("MAX_UNPACKED_BYTES", "the limit is"),
        ("MAX_IMAGES", "smaller ones"),
        ("_MAX_DIRECTORY_BYTES", "smaller ones"),
    ],
)
def test_a_zip_past_a_limit_is_refused_before_it_is_unpacked(refusal, monkeypatch, limit, cause):
    monkeypatch.setattr(archives, limit, 1)
    monkeypatch.delattr(pictures, "prepare")
    assert cause in refusal(zipped({"a.png": bytes(1_000_000), "b.png": DOT}))


def test_images_and_texts_do_not_mix(refusal):
    assert "project of images" in refusal(zipped(["a.png"]), modality="text")
    assert "folder or a zip" in refusal("text\nHello\n", modality="image")


def test_a_folder_reads_like_its_zip_and_no_link_is_followed(read, tmp_path):
    for name in ("pets/猫/a.png", "pets/dog/b.png", "pets/.git/c.png", "outside/d.png"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_bytes(DOT)
    (tmp_path / "pets/linked").symlink_to(tmp_path / "outside")
    (tmp_path / "pets/dog/linked.png").symlink_to(tmp_path / "outside/d.png")
    rows = list(read_rows(tmp_path / "pets", ReadOptions()))
    assert [(row.id, *row.labels) for row in rows] == [("b.png", "dog"), ("a.png", "猫")]
    zip_folder(tmp_path / "pets", packed := io.BytesIO())
    assert read(packed.getvalue()) == rows
