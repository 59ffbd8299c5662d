"""Folders and label files as people really have them."""

import unicodedata
import zipfile

import openpyxl
import pytest
from PIL import Image

from patchpool.datasets.archives import unpacked
from patchpool.datasets.find import find_by_table, find_images
from patchpool.datasets.listing import Place
from patchpool.errors import PatchpoolError

DECOMPOSED = unicodedata.normalize("NFD", "café")


def make(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if name.lower().endswith(("jpg", "png", "noext")) and "._" not in name:
            Image.new("L", (2, 2)).save(root / name, "PNG")
        else:
            (root / name).write_text("not an image")


def found(root, labels=None, **more):
    entries = find_images(Place(path=str(root), labels=labels, **more)).entries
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
        (["notes.txt"], "no images"),
        (["a/1.jpg", "b/1.jpg", "c/.DS_Store"], "c is empty. Add images"),
        (["train/a/1.jpg", "test/a/1.jpg", "more/1.jpg"], "more holds images"),
        (["Gull/1.jpg", "gull/1.jpg", "tern/1.jpg"], "'Gull' and 'gull' differ only in case"),
        (["train/A/1.jpg", "train/b/1.jpg", "test/a/1.jpg"], "'A' and 'a' differ only in case"),
        (["a/1.jpg", "b/1.jpg", "all/a/1.jpg", "all/b/1.jpg"], "all has the folders a and b again"),
        (
            ["a/1.jpg", "b/1.jpg", "p/dvc.yaml", "p/data/weights/published"],
            "project .*p lies inside",
        ),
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
        ("path,label\nin/gone.jpg,a\nin/café.jpg,b\n", "line 2: there is no file"),
        ("file,site,kind\nin/café.jpg,a,b\n", "columns file, site, kind.*dataset.columns.label"),
        ("file,a,b\nin/café.jpg,1,1\n", "a and b are both ticked"),
        pytest.param(
            'path,label\nin/café.jpg,"a\n' + "in/café.jpg,b\n" * 20_000,
            "Line 2 .*quote",
            id="open quote",
        ),
        ("path,label\nin/a, b.jpg,a\n", "Line 2 .* more cells"),
        ('path,label\nin/café.jpg,"a\nin/café.jpg,b\n', "line break"),
        ("path,class,category\n", "'class' and 'category' could each be the label"),
        ("path;label\nin/a, b.jpg;Cat\nin/café.jpg;cat\n", "'Cat' and 'cat' differ only in case"),
        ("path;label;split\nin/café.jpg;a;trian\n", "'trian' is not train, val or test"),
        (
            "path;label;split\nin/a, b.jpg;a;train\nin/café.jpg;b;\n",
            "line 3: this row has no split but others do",
        ),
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


def spread(root, *patterns):
    """A photo of the classes `a` and `b` for each pattern. Returns a row for each."""
    rows = [(p.format(c=c, n=f"{c}{n}") + ".jpg", c) for n, p in enumerate(patterns) for c in "ab"]
    make(root, *(path for path, _ in rows))
    return rows


def summary(root, **settings):
    """The parts of each class's photos, and how many photos have no label."""
    listing = find_images(Place(path=str(root), **settings))
    assert all(entry.file.name[0] == entry.label for entry in listing.entries)
    parts = [entry.part or "-" for entry in listing.entries if entry.label == "a"]
    return " ".join(sorted(parts)), len(listing.without_label)


@pytest.mark.parametrize(
    ("patterns", "parts", "left_out"),
    [
        ("training_set/{c}/{n} test_set/{c}/{n}", "test train", 0),
        ("TrainImages/{c}/{n} TestImages/{c}/{n}", "test train", 0),
        (
            "seg_train/seg_train/{c}/{n} seg_test/seg_test/{c}/{n} seg_pred/seg_pred/{n}",
            "test train",
            2,
        ),
        ("train/train/{c}/{n} test/test/{c}/{n}", "test train", 0),
        ("set/train2017/images/{c}/{n} set/val2017/images/{c}/{n}", "test train", 0),
        ("training/{c}/{n} validation/{c}/{n} evaluation/{c}/{n}", "test train train", 0),
        ("{c}/train/{n} {c}/test/{n}", "test train", 0),
        ("{c}/{n} test/{c}/{n}", "test train", 0),
        ("train/{c}/{n} test/{n}", "-", 2),
        ("train/{c}/{n} test/unknown/{n}", "-", 2),
        ("train/{c}/{n} test1/test1/{n}", "-", 2),
        ("{c}/{n} test/{n}", "-", 2),
        ("{c}/{n} unlabeled/{n} To_Sort/{n} _unsorted_2024/x/{n} {n}", "-", 8),
        ("labelled/{c}/{n} unlabelled/{n}", "-", 2),
        ("train/{c}/{n} train/unlabeled/{n} test/{c}/{n}", "test train", 2),
        ("archive/scenes/{c}/{n} archive/scenes/{c}/2024/{n}", "- -", 0),
    ],
)
def test_layouts_of_folders(tmp_path, patterns, parts, left_out):
    spread(tmp_path, *patterns.split())
    assert summary(tmp_path) == (parts, left_out)


@pytest.mark.parametrize("classes", ["bullet_train test_tube", "valid invalid", "new used train"])
@pytest.mark.parametrize("above", [[""], ["train/", "test/"]])
def test_classes_may_sound_like_parts(tmp_path, classes, above):
    make(tmp_path, *(f"{part}{label}/1.jpg" for part in above for label in classes.split()))
    assert {entry[1] for entry in found(tmp_path)} == set(classes.split())


HEAD = "file_name,label\n"
TABLES = {
    "beside each part": (
        "train/{n} test/{n}",
        {"train/metadata.csv": HEAD + "a0.jpg,a\nb0.jpg,b", "test/metadata.csv": HEAD + "a1.jpg,a"},
        ("test train", 1),
    ),
    "named as its part": (
        "images/{n} images/{n}",
        {"train.csv": HEAD + "a0,a\nb0,b", "notes/val.tsv": "id\tclass\na1\ta\nb1\tb"},
        ("test train", 0),
    ),
    "one-hot": (
        "{n} {n}",
        {"_classes.csv": "file, a, b, Unlabeled\na0, 1, 0, 0\nb0, 0, 1, 0\na1, 0, 0, 1"},
        ("-", 2),
    ),
    "one-hot with remarks": ("{n}", {"t.csv": "file,a,b,notes\na0,1,0,dim\nb0,0,1,"}, ("-", 0)),
    "json lines": (
        "{n}",
        {"metadata.jsonl": '{"file": "a0.jpg", "label": "a"}\n{"label": "b", "file": "b0"}'},
        ("-", 0),
    ),
    "a competition": (
        "train/{n} test/{n}",
        {
            "labels.csv": "id,image_id,label\n0,a0,a\n1,b0,b",
            "test.csv": "image_id\na1\nb1",
            "sample_submission.csv": "image_id,label\na1,b\nb1,a",
            "answers.csv": "path,label,score\ntest/a1.jpg,b,0.5",
            "sites.csv": "site,height\nnorth,3",
        },
        ("-", 2),
    ),
    "half done": ("{n} {n}", {"my.csv": HEAD + "a0,a\nb0,b\na1,\nb1,?"}, ("-", 2)),
    "any heading for the path": ("x/y/{n}", {"t.csv": "Foto;Class\ny/a0.JPG;a\nb0;b"}, ("-", 0)),
    "photos sorted since": ("{c}/{n} {c}/{n}", {"t.csv": HEAD + "a0,a\nb0,b"}, ("- -", 0)),
    "notes beside folders": ("{c}/{n}", {"t.csv": "file,width\na0,5\nb0,6\ngone,7"}, ("-", 0)),
    "added beside a table": ("{n} added/{c}/{n}", {"t.csv": HEAD + "a0,a\nb0,b"}, ("- -", 0)),
}


@pytest.mark.parametrize("name", TABLES)
def test_tables_in_the_folder_are_used(tmp_path, name):
    patterns, tables, expected = TABLES[name]
    spread(tmp_path, *patterns.split())
    make(tmp_path, *tables)
    for file, text in tables.items():
        (tmp_path / file).write_text(text)
    assert summary(tmp_path) == expected


def test_columns_can_be_named(tmp_path):
    spread(tmp_path, "{n}")
    (tmp_path / "labels.csv").write_text("Photo,Site,Art (lat.)\na0.jpg,north,a\nb0.jpg,south,b")
    entries = found(tmp_path, columns={"label": "art (lat.)", "group": "Site"})
    assert entries == {("a0.jpg", "a", "north"), ("b0.jpg", "b", "south")}
    with pytest.raises(PatchpoolError, match="only the columns Photo, Site"):
        found(tmp_path, columns={"group": "nest"})


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"t.csv": HEAD + "1.jpg,a"}, "could be .*x/1.jpg or .*y/1.jpg"),
        ({"t.csv": HEAD + "z/2.jpg,a"}, "there is no file 'z/2.jpg'"),
        ({"s.csv": HEAD + "2,a", "t.csv": HEAD + "2,b"}, "'b' here and 'a' in .*s.csv"),
        ({"t.csv": "file,kind\nx/1,p\ny/1,p\n2,q\n3,q"}, "set `dataset.labels` to folders"),
    ],
)
def test_tables_that_leave_doubt_say_why(tmp_path, tables, message):
    make(tmp_path, "x/1.jpg", "y/1.jpg", "x/2.jpg", "y/3.jpg")
    for file, text in tables.items():
        (tmp_path / file).write_text(text)
    with pytest.raises(PatchpoolError, match=message):
        found(tmp_path)
    assert {entry[1] for entry in found(tmp_path, "folders")} == {"x", "y"}


def test_a_workbook(tmp_path):
    make(tmp_path, "1.jpg", "2.jpg", "3.jpg", "4.jpg")
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    for name, rows in {"Train": [(1, 7), ("2.jpg", "007")], "Test": [(3, 7.0)]}.items():
        sheet = book.create_sheet(name)
        for row in (["Survey 2024"], [], ["Image", "Class"], *rows):
            sheet.append(row)
    book["Test"].append([4])
    book["Test"].merge_cells("B4:B5")
    book.save(tmp_path / "labels.xlsx")
    (tmp_path / "~$labels.xlsx").write_text("Excel has it open")
    assert found(tmp_path) == {
        ("1.jpg", "7", "train"),
        ("2.jpg", "007", "train"),
        ("3.jpg", "7", "test"),
        ("4.jpg", "7", "test"),
    }
    (tmp_path / "labels.xlsx").write_text("cut short")
    with pytest.raises(PatchpoolError, match="no readable workbook"):
        found(tmp_path)


def test_a_table_given_alone_takes_only_its_own_photos(tmp_path):
    make(tmp_path, "far/1.jpg", "far/private.jpg", "desk/pics/2.jpg", "desk/private.jpg")
    (table := tmp_path / "desk/labels.csv").write_text(f"{HEAD}{tmp_path}/far/1.jpg,a\n2,b")
    listing = find_by_table(table, Place(path="."))
    assert [entry.file.name for entry in listing.entries] == ["1.jpg", "2.jpg"]
    assert (listing.root, listing.remarks()) == (tmp_path, [])


def test_archives_in_a_folder_are_read_as_folders(tmp_path):
    make(tmp_path, "1.jpg")
    (source := tmp_path / "source").mkdir()
    for name, members in {"a": ["a/a1.jpg", "__MACOSX/a/1.jpg"], "b": ["x\\b1.jpg"]}.items():
        with zipfile.ZipFile(source / f"{name}.zip", "w") as archive:
            for member in members:
                archive.write(tmp_path / "1.jpg", member)
    with unpacked(source, tmp_path) as folder:
        assert found(folder) == {("a/a1.jpg", "a"), ("b/x/b1.jpg", "b")}
    assert not folder.exists()


@pytest.mark.parametrize("member", ["../escaped.jpg", "C:/escaped.jpg", None])
def test_a_bad_archive_is_refused(tmp_path, member):
    with zipfile.ZipFile(file := tmp_path / "bad.zip", "w") as archive:
        archive.writestr(member or "cut short", "?")
    file.write_bytes(file.read_bytes()[: None if member else 40])
    with (
        pytest.raises(PatchpoolError, match=r"outside|cannot be unpacked"),
        unpacked(file, tmp_path),
    ):
        pass
    assert list(tmp_path.iterdir()) == [file]


def test_classes_that_all_have_the_same_folders_get_a_remark(tmp_path):
    spread(tmp_path, "north/{c}/{n}", "south/{c}/{n}")
    assert "has the folders a and b" in find_images(Place(str(tmp_path))).summary()
