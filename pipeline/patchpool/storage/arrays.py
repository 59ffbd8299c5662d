"""The calls to Zarr. It takes long to load, so this module is imported only when they are made."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import DTypeLike
from zarr.abc.store import ByteRequest
from zarr.abc.store import Store as ZarrStore
from zarr.codecs import ZstdCodec
from zarr.core.buffer import Buffer, BufferPrototype

_CONFIG: Any = {"write_empty_chunks": True}


def create(path: Path, shape: Sequence[int], dtype: DTypeLike, chunks: Sequence[int]) -> Any:
    return zarr.create_array(
        path,
        shape=tuple(shape),
        dtype=str if np.dtype(dtype).kind in "UT" else np.dtype(dtype),
        chunks=tuple(max(1, size) for size in chunks),
        compressors=ZstdCodec(level=1),  # Blosc's bytes vary from run to run.
        chunk_key_encoding={"name": "default", "separator": "."},
        config=_CONFIG,
    )


def create_group(path: Path, attributes: dict[str, Any] | None = None) -> None:
    zarr.create_group(path, attributes=attributes)


def open_to_write(path: Path) -> Any:
    return zarr.open_array(path, mode="r+", zarr_format=3).with_config(_CONFIG)


def open_to_read(content: Callable[[str], bytes], name: str) -> Any:
    """An array whose every file comes from `content`."""
    return zarr.open_array(_Files(content), path=name, mode="r", zarr_format=3)


class _Files(ZarrStore):
    """It inherits from no store that reads files, so that Zarr has no other way to them."""

    supports_writes = supports_deletes = supports_listing = False

    def __init__(self, content: Callable[[str], bytes]) -> None:
        super().__init__(read_only=True)
        self._content = content

    def __eq__(self, other: object) -> bool:
        return self is other

    async def get(
        self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None
    ) -> Buffer:
        # Only sharded arrays ask for byte ranges, and we write none.
        return prototype.buffer.from_bytes(self._content(key))

    def _refuse(self, *arguments: Any) -> Any:
        raise NotImplementedError("A sealed store is only read, a whole file at a time.")

    exists = get_partial_values = set = delete = _refuse  # type: ignore[assignment]
    list = list_dir = list_prefix = _refuse  # type: ignore[assignment]
