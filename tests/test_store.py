import json
from itertools import pairwise

import numpy as np
import pytest
import zarr
from hypothesis import given
from hypothesis import strategies as st

from patchpool.errors import PatchpoolError
from patchpool.storage import store
from patchpool.storage.ragged import cut_blocks
from patchpool.storage.store import Draft, Store, merge_lineage

VALUES = np.arange(12).reshape(4, 3) * (np.arange(4) < 2)[:, None]


def seal(folder, name="one", values=VALUES, made_from=None):
    draft = Draft(folder / "draft")
    draft.create("group/values", values.shape, values.dtype, (2, 3))
    draft.write("group/values", ..., values)
    draft.put("names", np.array(["é", "007"]))
    draft.seal(folder / name, {"name": name, "made_from": made_from or {}})
    return folder / name


def test_plain_zarr_reads_a_store(tmp_path):
    group = zarr.open(seal(tmp_path), mode="r")
    assert (group.metadata.zarr_format, group.attrs["format"]) == (3, 2)
    np.testing.assert_array_equal(group["group"]["values"][:], VALUES)
    assert group["names"][:].tolist() == ["é", "007"]


@pytest.mark.parametrize("key", ["group/values/c.1.0", "group/values/zarr.json", "zarr.json"])
@pytest.mark.parametrize("damage", ["missing", "truncated", "altered"])
def test_damage_is_an_error_and_never_zeros(tmp_path, key, damage):
    file = seal(tmp_path) / key
    if damage == "missing":
        file.unlink()
    elif damage == "truncated":
        file.write_bytes(file.read_bytes()[:-3])
    elif key.endswith("json"):
        file.write_text(file.read_text().replace("4", "5"))
    else:
        file.write_bytes(file.with_name("c.0.0").read_bytes())
    with pytest.raises(PatchpoolError, match=r"one is not whole.*patchpool repair"):
        Store(tmp_path / "one").read("group/values")


def test_a_later_format_is_refused(tmp_path):
    root = seal(tmp_path) / "zarr.json"
    content = json.loads(root.read_text())
    content["attributes"]["format"] = store.FORMAT + 1
    root.write_text(json.dumps(content))
    with pytest.raises(PatchpoolError, match="upgrade patchpool"):
        Store(root.parent)


def test_stores_of_different_origin_are_refused(tmp_path):
    old, new = (Store(seal(tmp_path / str(n), "words", VALUES + n)).lineage for n in (0, 1))
    codes = Store(seal(tmp_path, "codes", made_from=old))
    assert set(merge_lineage(old, codes.lineage, "codes")) == {"words", "codes"}
    with pytest.raises(PatchpoolError, match=r"codes does not belong.*versions of words"):
        merge_lineage(new, codes.lineage, "codes")


@given(st.integers(0, 1000))
def test_an_added_image_leaves_most_blocks_as_they_were(seed):
    rng = np.random.default_rng(seed)

    def blocks(digests):
        edges = cut_blocks(digests, 32)
        assert np.diff(edges).max() <= 64
        return {tuple(digests[a:b]) for a, b in pairwise(edges)}

    digests = [rng.bytes(16) for _ in range(3000)]
    assert len(blocks(sorted(digests)) - blocks(sorted(digests[1:]))) <= 12


def test_zarr_has_no_way_around_the_checks(tmp_path):
    (seal(tmp_path) / "group/values/c.0.0").unlink()
    array = Store(tmp_path / "one").array("group/values")
    assert not isinstance(array.store, zarr.storage.LocalStore)
    if hasattr(zarr.core.codec_pipeline, "FusedCodecPipeline"):
        fused = {"codec_pipeline.path": "zarr.core.codec_pipeline.FusedCodecPipeline"}
        with zarr.config.set(fused), pytest.raises(PatchpoolError, match="is missing"):
            Store(tmp_path / "one").read("group/values")
