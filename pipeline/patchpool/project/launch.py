"""What DVC runs for every stage: `patchpool-stage SECTION --revision N`.

The entry's name comes from DVC's environment, so nothing that users type passes through a shell.
"""

import os
import sys
from importlib import import_module

from patchpool.runtime import standby


def _load_libraries() -> None:
    from patchpool.engine.sections import Sections

    for name in ("project.execute", "engine.stores", "engine.extraction", "storage.arrays"):
        import_module(f"patchpool.{name}")
    dict(Sections())
    import_module("scipy.linalg")
    import_module("scipy.sparse")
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
        status = standby.call(_run, [address, str(os.getppid())], prepare=_load_libraries)
    except KeyboardInterrupt:
        print("\nInterrupted. `dvc repro` resumes at the last finished chunk.", file=sys.stderr)
        status = 130
    os._exit(status)  # Neither wait for running chunks, nor spend time unloading compilers.


if __name__ == "__main__":
    main()
