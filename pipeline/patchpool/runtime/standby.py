"""Loading the libraries once for a whole `dvc repro`, where each stage would spend 0.6 s on it.

The first stage forks a standby process, which loads them and ends when DVC does. Every later stage
hands it its arguments and terminal, and waits while a fresh fork of the standby does the work.
Where there is no standby, as on other systems than Linux or with `PATCHPOOL_STANDBY=0`, a stage
does its work itself.
"""

import gc
import os
import select
import signal
import socket
import struct
import sys
from collections.abc import Callable
from contextlib import suppress
from hashlib import blake2s
from pathlib import Path
from typing import NoReturn

Work = Callable[[list[str]], int]
_STREAMS = [0, 1, 2]


def call(work: Work, arguments: list[str], prepare: Callable[[], None]) -> int:
    """The exit status of `work(arguments)`, perhaps from a process that has run `prepare`."""
    is_wanted = "DVC_ROOT" in os.environ and os.environ.get("PATCHPOOL_STANDBY") != "0"
    if sys.platform == "linux" and is_wanted:
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as line:
            if line.connect_ex(_address()) == 0 and _is_ours(line):
                return _ask(line, arguments)
            _start(work, prepare)
    return work(arguments)


def _ask(line: socket.socket, arguments: list[str]) -> int:
    socket.send_fds(line, ["\0".join(arguments).encode()], _STREAMS)
    if status := line.recv(1):
        return status[0]
    print("\nERROR: The stage was killed, perhaps for lack of memory.\n", file=sys.stderr)
    return 137


def _dvc() -> int:
    """DVC's process id. Some shells stay between it and its command."""
    parent = Path("/proc", str(os.getppid()))
    if Path(sys.argv[0]).name.encode() in (parent / "cmdline").read_bytes():
        return int((parent / "stat").read_bytes().rpartition(b")")[2].split()[1])
    return os.getppid()


def _address() -> str:
    """One for each DVC process, folder and environment. It lies in no file system."""
    setting = sys.executable, Path().stat().st_ino, sorted(os.environ.items())
    return f"\0patchpool-{_dvc()}-{blake2s(repr(setting).encode()).hexdigest()}"


def _is_ours(line: socket.socket) -> bool:
    _, user, _ = struct.unpack("iII", line.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    return user == os.getuid()


def _start(work: Work, prepare: Callable[[], None]) -> None:
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as door:
        door.bind(_address())
        door.listen()
        dvc = Path("/proc", str(_dvc()), "cwd")  # Gone once DVC has ended.
        if os.fork():
            return
        try:
            _take_streams([os.open(os.devnull, os.O_RDWR)] * 3)  # Or pipes would wait for us.
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # Leave no zombies.
            gc.disable()
            with suppress(Exception):  # The stage that needs what is broken will say so.
                prepare()
            gc.freeze()
            gc.enable()
            door.settimeout(0.2)
            while dvc.exists():
                with suppress(TimeoutError), door.accept()[0] as line:
                    if _is_ours(line) and not os.fork():
                        door.close()
                        _answer(line, work)
        finally:
            os._exit(0)


def _answer(line: socket.socket, work: Work) -> NoReturn:
    import fcntl

    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    message, streams, _, _ = socket.recv_fds(line, 1 << 16, len(_STREAMS))
    # If the caller is interrupted or killed, the line's closing sends us SIGIO, which ends us too.
    fcntl.fcntl(line, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(line, fcntl.F_SETFL, os.O_ASYNC)
    if not select.select([line], [], [], 0)[0]:
        _take_streams(streams)
        line.send(bytes([work(message.decode().split("\0"))]))
    os._exit(0)


def _take_streams(streams: list[int]) -> None:
    for stream, standard in zip(streams, _STREAMS, strict=True):
        os.dup2(stream, standard)
