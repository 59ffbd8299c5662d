"""What DVC runs for every stage: `patchpool-stage stages/NAME.py`.

The entry's name comes from DVC's environment, so nothing that users type passes through a shell.
"""

import os
import sys
from importlib import import_module

from patchpool.project import standby

_LIBRARIES = "zarr", "pydantic", "ruamel.yaml", "tqdm", "PIL.Image", "jinja2", "safetensors.numpy"


def _load_libraries() -> None:
    """Only those of others: our own code is read afresh, since it may be edited during a run."""
    for name in _LIBRARIES:
        import_module(name)
    import_module("pydantic").TypeAdapter(int)  # These two load most of themselves on first use.
    import_module("numba").njit(lambda: None)()


def _run(arguments: list[str]) -> int:
    from patchpool.project.execute import execute

    return execute(*arguments)


def main() -> None:
    # Work is parallel across chunks. A BLAS with threads of its own would round differently.
    os.environ.update(OPENBLAS_NUM_THREADS="1", VECLIB_MAXIMUM_THREADS="1")
    address = os.environ.pop("DVC_STAGE", "").rpartition("dvc.yaml:")[2]
    try:
        status = standby.call(
            _run, [sys.argv[1], address, str(os.getppid())], prepare=_load_libraries
        )
    except KeyboardInterrupt:
        print("\nInterrupted. `dvc repro` resumes at the last finished chunk.", file=sys.stderr)
        status = 130
    os._exit(status)  # Neither wait for running chunks, nor spend time unloading compilers.


if __name__ == "__main__":
    main()
