"""The one exception that users are meant to see."""


class PatchpoolError(ValueError):
    """A problem the user can fix. The message names the cause and the remedy."""


NEEDS_DEEP = (
    "Backbones need torch and timm, which patchpool's `deep` extra brings: in patchpool's source "
    'folder, run `pip install ".[deep]"`. The SIFT recipes need neither.'
)
