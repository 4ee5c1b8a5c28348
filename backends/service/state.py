"""Which processes are a folder's service. A process id alone proves nothing: a reboot hands the same ones out again."""

from contextlib import suppress
from pathlib import Path

import msgspec

from backends.folder.layout import Folder
from backends.hardware.sysfs import read
from backends.system import tree
from backends.system.files import host_name, write_atomic


class Started(msgspec.Struct):
    name: str
    pid: int
    identity: str


class State(msgspec.Struct, kw_only=True):
    format: int = 1
    host: str
    mark: str
    url: str
    """For its clients."""
    local_url: str
    scratch: str
    processes: list[Started] = []


def home_of(folder: Folder) -> Path:
    return folder.own / "service" / host_name()


def identity_of(pid: int) -> str:
    """Empty for a process that is gone."""
    import psutil

    with suppress(psutil.Error):
        process = psutil.Process(pid)
        if tree.is_alive(process):
            # Linux derives the creation time from the wall clock, which may be set; its tick count is exact.
            ticks = read(Path(f"/proc/{pid}/stat")).rpartition(")")[2].split()[19:20]
            return read(Path("/proc/sys/kernel/random/boot_id")) + f":{ticks[0] if ticks else process.create_time()}"
    return ""


def is_running(started: Started) -> bool:
    return bool(started.identity) and identity_of(started.pid) == started.identity


def load(folder: Folder) -> State | None:
    try:
        return msgspec.json.decode((home_of(folder) / "state.json").read_bytes(), type=State)
    except (OSError, msgspec.DecodeError):
        return None


def save(folder: Folder, state: State) -> None:
    write_atomic(home_of(folder) / "state.json", msgspec.json.encode(state))


def other_hosts(folder: Folder) -> list[str]:
    return [file.parent.name for file in folder.own.glob("service/*/state.json") if file.parent.name != host_name()]
