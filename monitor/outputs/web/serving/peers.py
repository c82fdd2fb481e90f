"""Which account of this machine is at the other end of a loopback connection."""

import os
import struct
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

_FIRST_PERSON = 1000
_RESERVED = range(60_001, 65_536)  # `nobody`, and systemd's dynamic users


def is_person(host: str, port: int, own_port: int) -> bool:
    """Whether the connection was opened by a login account or the daemon's own. Proxies have service accounts."""
    uid = _owner(host, port, own_port)
    return uid is not None and (uid == os.geteuid() or (uid >= _FIRST_PERSON and uid not in _RESERVED))


def _owner(host: str, port: int, own_port: int) -> int | None:
    tables = {"tcp6": host} if ":" in host else {"tcp": host, "tcp6": f"::ffff:{host}"}
    for table, listed in tables.items():
        local = (
            "".join(f"{word:08X}" for (word,) in struct.iter_unpack("=I", ip_address(listed).packed)) + f":{port:04X}"
        )
        with suppress(OSError), Path("/proc/self/net", table).open() as lines:
            for row in map(str.split, lines):
                # A socket that was closed has no inode, and may be listed as root's.
                if row[1] == local and row[2].endswith(f":{own_port:04X}") and row[9] != "0":
                    return int(row[7])
    return None
