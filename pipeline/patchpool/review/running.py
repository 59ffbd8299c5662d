"""Running the pipeline for the page, and following what it prints."""

import asyncio
import os
import re
from asyncio.subprocess import DEVNULL, PIPE, STDOUT
from pathlib import Path
from typing import Any

from patchpool.versioning.dvc import repro_command

_STAGE = re.compile(r"(?m)^(?:Running stage|Stage) '(.+?)'")
_KEPT = 20_000  # Letters of its output.


class Run:
    """One `dvc repro` at a time, for all tabs."""

    def __init__(self, root: Path) -> None:
        self._root, self._task = root, None
        self._text, self._stages, self._error = "", list[str](), ""

    @property
    def is_running(self) -> bool:
        return bool(self._task and not self._task.done())

    def start(self) -> None:
        if not self.is_running:
            self._text, self._stages, self._error = "", [], ""
            self._task = asyncio.create_task(self._follow())  # type: ignore[assignment]

    async def let_read_labels(self) -> None:
        """DVC would take a label that is written during that stage for one that it has read."""
        while self.is_running and self._stages[-1:] == ["labels"]:
            await asyncio.sleep(0.05)

    def state(self) -> dict[str, Any]:
        lines = [line.rpartition("\r")[2] or line for line in self._text.split("\n")]
        return {
            "isRunning": self.is_running,
            "stages": self._stages,
            "log": "\n".join(filter(str.strip, lines)),
            "error": self._error,
        }

    async def _follow(self) -> None:
        process = await asyncio.create_subprocess_exec(
            *repro_command(self._root),
            cwd=self._root,
            env=os.environ | {"PYTHONUNBUFFERED": "1"},
            stdin=DEVNULL,
            stdout=PIPE,
            stderr=STDOUT,
        )
        assert process.stdout
        while chunk := await process.stdout.read(1 << 16):
            self._text = (self._text + chunk.decode(errors="replace"))[-_KEPT:]
            self._stages = list(dict.fromkeys([*self._stages, *_STAGE.findall(self._text)]))
        if await process.wait():
            cause = self._text.partition("ERROR: ")[2].partition("\nERROR: ")[0].strip()
            self._error = cause or "The run was stopped."
