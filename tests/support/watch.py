"""As `sitecustomize`, this notes and stops every attempt of a Python process to reach a host."""

import sys
from pathlib import Path


def watch(event, arguments):
    is_remote = event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple)
    is_reporting = event == "import" and arguments[0].startswith("openvino_telemetry")
    if is_remote or is_reporting or event in ("socket.getaddrinfo", "socket.gethostbyname"):
        with Path(__file__).with_name("contacts").open("a") as contacts:
            print(event, *arguments[: 1 + is_remote], file=contacts)
        raise PermissionError(event)


sys.addaudithook(watch)
