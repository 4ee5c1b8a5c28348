"""Notes what a process downloads and, in a trial without network, refuses its connections to other hosts."""

import errno
import os
from typing import Any

from .hooks import after_import, wrap
from .notes import SETTINGS, note


def _note_responses(client: Any) -> None:
    """A written file of a response's length is a whole download, which later trials need not repeat."""

    @wrap(client.HTTPResponse, "begin")
    def begin(original: Any, response: Any) -> None:
        original(response)
        if response.status == 200:
            is_streamed = response.length is None or response.getheader("Content-Encoding")
            note(download_bytes=-1 if is_streamed else response.length)


def _refuse_other_hosts(socket: Any) -> None:
    def require_local(host: Any) -> None:
        name = os.fsdecode(host or "localhost")
        if name not in ("localhost", "::1", "::", "0.0.0.0", socket.gethostname()) and not name.startswith("127."):
            note(refused_host=name)
            raise socket.gaierror(errno.ENETUNREACH, "Network is unreachable")

    @wrap(socket, "getaddrinfo")
    def look_up(original: Any, host: Any, *arguments: Any, **options: Any) -> Any:
        require_local(host)
        return original(host, *arguments, **options)

    @wrap(socket.socket, "connect")
    def connect(original: Any, connection: Any, address: Any) -> Any:
        if connection.family in (socket.AF_INET, socket.AF_INET6):
            require_local(address[0])
        return original(connection, address)


def watch() -> None:
    if SETTINGS["offline"]:
        after_import("socket", _refuse_other_hosts)
    else:
        after_import("http.client", _note_responses)
