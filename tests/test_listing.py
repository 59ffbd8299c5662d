"""Folders and label files as people really have them."""

import unicodedata

import pytest
from PIL import Image

from patchpool.datasets.find import find_images
from patchpool.errors import PatchpoolError
from patchpool.settings.dataset import DatasetSettings

DECOMPOSED = unicodedata.normalize("NFD", "café")


def make(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if name.lower().endswith(("jpg", "png", "noext")) and "._" not in name:
            Image.new("L", (2, 2)).save(root / name, "PNG")
        else:
            (root / name).write_text("not an image")


def found(root, labels=None):
    entries = find_images(DatasetSettings(path=str(root), labels=labels))
    return {(e.file.relative_to(root).as_posix(), *filter(None, e[1:])) for e in entries}


def test_clutter_is_no_image_and_no_class(tmp_path):
    images = {"a b/1.JPG", "a b/deep/er/2.png", "猫/3.jpg", "猫/noext"}
    make(tmp_path, *images, "README.md", "notes/todo.txt", "a b/Thumbs.db", "a b/._1.JPG")
    make(tmp_path, "__MACOSX/a b/1.jpg", ".ipynb_checkpoints/x.png", "猫/.DS_Store", "猫/info.txt")
    assert found(tmp_path) == {(name, name.split("/")[0]) for name in images}


def test_accents_are_one_class_however_they_are_encoded(tmp_path):
    make(tmp_path, f"train/{DECOMPOSED}/1.jpg", "train/b/1.jpg", "Test/café/2.jpg")
    assert {entry[1:] for entry in found(tmp_path)} == {
        ("café", "train"),
        ("b", "train"),
        ("café", "test"),
    }


def test_linked_folders_are_followed_but_not_in_circles(tmp_path):
    make(tmp_path, "set/a/1.jpg", "elsewhere/2.jpg")
    (tmp_path / "set/b").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "set/a/again").symlink_to(tmp_path / "set/a")
    (tmp_path / "set/a/up").symlink_to(tmp_path / "set")
    assert found(tmp_path / "set") == {("a/1.jpg", "a"), ("b/2.jpg", "b")}


def test_a_class_may_be_called_train(tmp_path):
    make(tmp_path, "train/old/1.jpg", "car/2.jpg")
    assert {entry[1:] for entry in found(tmp_path)} == {("train",), ("car",)}


@pytest.mark.parametrize(
    ("folders", "parts"),
    [("train val", "train test"), ("train val test", "train train test"), ("train", "")],
)
def test_validation_images_train_only_if_others_test(tmp_path, folders, parts):
    make(tmp_path, *(f"{folder}/{label}/1.jpg" for folder in folders.split() for label in "ab"))
    sides = {entry[0].split("/")[0]: "".join(entry[2:]) for entry in found(tmp_path)}
    assert sides == dict(zip(folders.split(), parts.split(" "), strict=True))


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a/1.jpg"], "only the class 'a'.*at least two"),
        (["1.jpg", "2.jpg"], "no labelled images"),
        (["a/1.jpg", "b/1.jpg", "c/.DS_Store"], "c is empty. Add images"),
        (["train/a/1.jpg", "test/a/1.jpg", "more/1.jpg"], "more holds images"),
        (["train/a/1.jpg", "train/b/1.jpg", "test/1.jpg"], "test has no class folders"),
    ],
)
def test_a_folder_that_cannot_be_used_says_why(tmp_path, names, message):
    make(tmp_path, *names)
    with pytest.raises(PatchpoolError, match=message):
        found(tmp_path)


@pytest.fixture
def table(tmp_path):
    make(tmp_path, "in/a, b.jpg", f"in/{DECOMPOSED}.jpg")

    def read(text, encoding="utf-8"):
        (tmp_path / "labels.csv").write_bytes(text.encode(encoding))
        return found(tmp_path, "labels.csv")

    return read


@pytest.mark.parametrize(
    "text",
    [
        'path,label\n"in/a, b.jpg",007\nin/café.jpg,NA\n',
        "\ufeffPath;LABEL\r\nin/a, b.jpg;007\r\nin/café.jpg;NA",
        "label\tpath\r007\tin/a, b.jpg\rNA\tin/café.jpg\r",
        "sep=;\nMy photos, 2024;\n\npath;label\n;\nin/a, b.jpg;007\n\nin/café.jpg;NA\n;\n",
        "File name ; Class ; Notes;\n in\\a, b.jpg ; 007 ;x;\n.\\in\\café.JPG;NA\u00a0\n",
        ";path;label\n0;C:\\Users\\me\\in\\a, b.jpg;007\n1;/home/me/in/café.jpg;NA\n",
        "path;label\nin/a, b.jpg;007\npath;label\nin/café.jpg;NA\nin/café.jpg;NA\n",
    ],
)
def test_spreadsheet_habits_change_nothing(table, text):
    assert table(text) == {("in/a, b.jpg", "007"), (f"in/{DECOMPOSED}.jpg", "NA")}


def test_splits_and_groups(table):
    entries = table("path;label;split;group\nin/a, b.jpg;a;Training;01\nin/café.jpg;b;TEST;1\n")
    assert {entry[1:] for entry in entries} == {("a", "train", "01"), ("b", "test", "1")}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("in/café.jpg,a\n", "no row of headings"),
        (
            "path,label\nin/gone.jpg,a\nin/café.jpg,\n",
            "(?s)line 2: there is no file.*line 3.*no label",
        ),
        ("path,label\nin/a, b.jpg,a\n", "Line 2 .* more cells"),
        ('path,label\nin/café.jpg,"a\nin/café.jpg,b\n', "line break"),
        ("path,class,category\n", "'class' and 'category' could each be the label"),
        ("path;label\nin/a, b.jpg;Cat\nin/café.jpg;cat\n", "'Cat' and 'cat' differ only in case"),
        ("path;label;split\nin/café.jpg;a;trian\n", "'trian' is not train, val or test"),
        ("path;label;split\nin/a, b.jpg;a;train\nin/café.jpg;b;\n", "have no split but others do"),
        ("path,label\n../outside.jpg,a\n", "there is no file"),
    ],
)
def test_an_ambiguous_table_says_why(table, tmp_path, text, message):
    make(tmp_path.parent, "outside.jpg")
    with pytest.raises(PatchpoolError, match=message):
        table(text)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named(table, encoding):
    with pytest.raises(PatchpoolError, match="CSV UTF-8"):
        table("path,label\nin/café.jpg,a\n", encoding)


def test_a_non_breaking_space_is_a_space(table):
    entries = table("path;label\nin/a,\u00a0b.jpg;sea\u00a0gull\nin/café.jpg;tern\n")
    assert ("in/a, b.jpg", "sea gull") in entries
