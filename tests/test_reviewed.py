"""`reviewed.csv`, and the tables that go into it."""

import os
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from patchpool.datasets.listing import Place
from patchpool.errors import PatchpoolError
from patchpool.photos import reviewed
from patchpool.photos.labelling import take_labels
from patchpool.photos.reviewed import REVIEWED, Decision


def say(root, label, seen=None, photo="p"):
    reviewed.record([Decision(f"{photo}.jpg", photo, label, "chosen", seen)], {}, root)


def standing(root="."):
    rows = reviewed.read_rows(Path(root))
    paths = {row.md5: row.path for row in rows}
    return {paths[key]: "|".join(v.labels) for key, v in reviewed.verdicts(rows, {}).items()}


@given(*[st.lists(st.sampled_from(["a", "b", "=c", ""]), max_size=3)] * 3, st.integers(0, 9))
def test_a_merge_settles_nothing_by_chance(tmp_path_factory, common, ours, theirs, seed):
    lines, roots = [], [tmp_path_factory.mktemp("clone") for _ in range(2)]
    for root, own in zip(roots, (ours, theirs), strict=True):
        reviewed.keep_safe(root)
        for label in common + own:
            say(root, label)
        lines += (root / REVIEWED).read_text().splitlines()
        assert standing(root).get("p.jpg", "") == ["", *common, *own][-1]
    heading, *rows = dict.fromkeys(lines)
    before = standing(roots[0]).get("p.jpg"), standing(roots[1]).get("p.jpg")
    random.Random(seed).shuffle(rows)
    (roots[0] / REVIEWED).write_text("\n".join([heading, *rows]))
    merged = set(standing(roots[0]).get("p.jpg", "").split("|")) - {""}
    assert merged <= set(before)
    for last, others in ((before[0], theirs), (before[1], ours)):
        assert not last or last in merged or last in common + others  # The other saw that answer.
    say(roots[0], "b")
    assert standing(roots[0]) == {"p.jpg": "b"}


def test_an_answer_that_was_not_seen_is_not_replaced(tmp_path):
    say(tmp_path, "a", seen=[])
    say(tmp_path, "b", seen=[])
    assert standing(tmp_path) == {"p.jpg": "a|b"}


def test_writers_at_the_same_time_lose_nothing(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: say(tmp_path, "a", photo=f"p{n}"), range(20)))
    assert len(standing(tmp_path)) == 20


def test_a_kill_while_writing_leaves_the_earlier_answers(tmp_path):
    say(tmp_path, "a")
    if not (child := os.fork()):
        Path.write_bytes = lambda path, content, write=Path.write_bytes: (
            write(path, content[:50]),
            os._exit(9),
        )
        say(tmp_path, "b", photo="q")
        os._exit(0)
    assert os.waitpid(child, 0)[1]
    say(tmp_path, "c", photo="r")
    assert standing(tmp_path) == {"p.jpg": "a", "r.jpg": "c"}


def test_the_file_may_have_been_through_a_spreadsheet(tmp_path):
    text = "\ufeffPath;Label;md5;Note\r\np.jpg; a ;p;by the river\r\n;;;\r\n"
    (tmp_path / REVIEWED).write_text(text, newline="")
    say(tmp_path, "b", photo="q")
    assert standing(tmp_path) == {"p.jpg": "a", "q.jpg": "b"}
    assert "by the river" in (tmp_path / REVIEWED).read_text()


@pytest.fixture
def take(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in (
        "Gull/1",
        "007/2",
        "unlabelled/a/3",
        "unlabelled/b/3",
        "unlabelled/=4",
        "unlabelled/5",
    ):
        (file := Path("photos", f"{name}.jpg")).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(name)

    def take(text):
        Path("typed.csv").write_text(text, newline="")
        return take_labels(Place("photos"), Path("typed.csv"))

    return take


@pytest.mark.parametrize(
    "text",
    [
        "path,label\nunlabelled/a/3.jpg,Gull\n=4.jpg,007\n5.jpg,(leave out)\n",
        "\ufeffLabel;File\r\n gull ;a\\3.JPG\r\n7;'=4.jpg\r\n\r\nLeave this out;5\r\n?;b/3.jpg\r\n",
        "Mine\n\npath\tclass\nphotos/unlabelled/a/3.jpg\tGULL\n=4\t007\n5\tleave out\n1\tGull",
    ],
)
def test_a_table_as_people_type_it(take, text):
    assert "2 new labels, 0 corrections and 1 photo to leave out" in take(text)[0]
    assert list(standing().values()) == ["Gull", "007", "(leave out)"]
    assert take(text) == ["The project has all these labels already."]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,label\n5.jpg,a\n6.jpg,a", "line 3: there is no photo '6.jpg'"),
        ("path,label\n5.jpg,a\n3.jpg,a", "line 3: '3.jpg' could be"),
        ("path,label\n5.jpg,a\nunlabelled/5.jpg,b", "line 3: the same photo is 'a' in line 2"),
        ('path,label\n5.jpg,"a\n1.jpg,b', "one line"),
        ("path,label,score,status\n5.jpg,Gull,0.9,sure", "a model's answers"),
        ("path,label,proposal,score\n5.jpg,,Gull,0.9", "`label` of typed.csv is empty"),
        ("path,species\n5.jpg,a", "needs the columns"),
    ],
)
def test_a_wrong_table_records_nothing(take, text, message):
    with pytest.raises(PatchpoolError, match=message):
        take(text)
    assert standing() == {}


def test_a_typo_is_pointed_out(take):
    assert take("path,label\n5.jpg,Gul")[1] == "'Gul' is a new class. Did you mean 'Gull'?"
