"""From a few labelled photos to a labelled collection. `__init__.pyi` lists the public names."""

from pathlib import Path

import lazy_loader

if not Path(__file__).with_name("stages").exists():  # A checkout has `patchpool.stages` at its top.
    __path__.append(str(Path(__file__).parents[2]))

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
