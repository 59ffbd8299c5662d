import pytest

from patchpool.errors import PatchpoolError
from patchpool.project.params import check_params, read_params
from patchpool.project.recipes import assign, editor, load_recipe


@pytest.mark.parametrize(
    ("recipe", "changes", "message"),
    [
        (
            "spm",
            {"clasifiers": {}},
            "clasifiers: there is no such section. Did you mean 'classifiers'",
        ),
        (
            "spm",
            {"classifiers.spm.c": 1},
            "classifiers.spm.c: there is no such key. Did you mean 'C'",
        ),
        ("spm", {"classifiers.spm.C": -1}, "classifiers.spm.C: -1 should be greater than 0"),
        ("spm", {"classifiers.spm.C": "atuo"}, "Did you mean 'auto'"),
        ("spm", {"classifiers.spm.C": True}, "classifiers.spm.C: "),
        ("spm", {"classifiers.spm.vectors": "smp"}, "no vectors named 'smp'. Did you mean 'spm'"),
        ("spm", {"classifiers.new": {}}, "classifiers.new.vectors: this key is required"),
        ("spm", {"classifiers.new": None}, "classifiers.new: expected keys with values"),
        ("spm", {"classifiers.a $b": {"vectors": "spm"}}, "a name is text made of letters"),
        ("spm", {"classifiers.SPM": {"vectors": "spm"}}, "classifiers.spm has the same name"),
        ("spm", {"sift": None}, "sift: expected names with entries, or {} for none"),
        ("spm", {"sift.dense.patch": 10}, "sift.dense: `patch` must be a multiple of 4"),
        ("spm", {"sift.dense.scales": 1}, r"sift.dense.scales: expected a list, as in \[1\]"),
        ("spm", {"split.repeats": 2.5}, "split.repeats: 2.5 should be a valid integer"),
        ("spm", {"regions.pyramid.windows": ["4 by 4"]}, "'4 by 4' is no window"),
        ("spm", {"pooled.spm.levels": [5]}, "raise the depth of regions.pyramid to 5"),
        ("spm", {"dataset.path": "labels.csv"}, "Name the table in `labels`"),
        ("spm", {"sift.other": {}, "codes.lsac.descriptors": "other"}, "is learned from 'dense'"),
        (
            "spm",
            {"reductions.r": {"vectors": "spm", "sketch": 9}},
            "only the vectors of `aggregates`",
        ),
        ("spm", {"reductions.r": {"vectors": "r", "select": 9}}, "in a circle"),
        ("spm", {"summaries.spm": {"descriptors": "dense"}}, "pooled.spm has the same name"),
        ("spm", {"summaries.s": {"descriptors": "dense"}}, "only a backbone has a token"),
        ("vlad-fv", {"dictionaries.words.method": "kmeans"}, "need `method: gmm`"),
        ("vlad-fv", {"activations.conv.weights": "mine.pth"}, "Put the file in data/weights/"),
        (
            "zhang2017-cub",
            {"split.train_per_class": 9, "split.repeats": 2},
            "saw others' test images",
        ),
    ],
)
def test_a_mistake_is_named_with_its_key(recipe, changes, message):
    params = load_recipe(recipe)
    for key, value in changes.items():
        assign(params, key, value)
    with pytest.raises(PatchpoolError, match=message):
        check_params(params)


def test_all_mistakes_come_in_one_message():
    with pytest.raises(PatchpoolError, match=r"(?s)dataset\.path.*split\.sed.*split\.repeats"):
        check_params({"split": {"sed": 1, "repeats": 0}})


def test_numbers_are_read_as_dvc_reads_them(tmp_path):
    editor().dump(load_recipe("spm"), file := tmp_path / "params.yaml")
    file.write_text("\ufeff" + file.read_text().replace("C: auto", "C: 1e-5"), newline="\r\n")
    assert [e.settings.C for e in read_params(tmp_path) if e.name == "classifiers/spm"] == [1e-5]


def test_aliases_that_multiply_are_refused(tmp_path):
    levels = [f"l{n + 1}: &l{n + 1} [{', '.join([f'*l{n}'] * 9)}]" for n in range(12)]
    (tmp_path / "params.yaml").write_text("\n".join(["l0: &l0 1", *levels, "split: {seed: *l12}"]))
    with pytest.raises(PatchpoolError, match="aliases"):
        read_params(tmp_path)
