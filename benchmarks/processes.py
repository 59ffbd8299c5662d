"""Commands and single stages, run as users and DVC run them."""

import os
import shutil
import subprocess


def run(folder, *command, **more):
    options = {"cwd": folder, "env": os.environ | more, "capture_output": True, "text": True}
    return subprocess.run(list(map(str, command)), check=True, **options).stdout


def run_stage(root, address, store):
    """Make `store` anew, from the start of the stage's process to its end."""
    shutil.rmtree(root / f"data/{store}.zarr", ignore_errors=True)
    run(root, "patchpool-stage", DVC_STAGE=address)
