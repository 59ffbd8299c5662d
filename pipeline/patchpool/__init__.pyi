from .errors import PatchpoolError as PatchpoolError
