"""Writing a file whole or not at all, and the checksum that shows whether it is still as it was written."""

import hashlib
import os
import stat
import uuid
from pathlib import Path

from ..errors import InputError

SEAL = b"\nbayesglm sha256 "  # followed by the digest, in hexadecimal, of every byte before it
SEAL_LENGTH = len(SEAL) + len(hashlib.sha256().hexdigest())

type PathLike = str | os.PathLike[str]


def write_atomically(path: PathLike, *parts: bytes | memoryview) -> None:
    """An interrupt or a full disk leaves any earlier file as it was. A symbolic link is followed, and stays a link."""
    target = _target(path)
    temporary = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with open(temporary, "xb") as file:
            if target.exists():
                temporary.chmod(target.stat().st_mode)
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)


def _target(path: PathLike) -> Path:
    """The file to replace. Renaming would destroy a pipe or a device, and would ignore a file's write protection."""
    given = Path(path).expanduser()
    target = Path(os.path.realpath(given))
    if not target.parent.is_dir() or given.is_dir() or os.fspath(path).endswith(os.sep):
        raise InputError(f"Cannot write {str(path)!r}: it must name a file in a folder that exists.")
    circular = target.is_symlink()
    if circular or (given.exists() and not given.is_file()):
        raise InputError(f"Cannot write {str(path)!r}: it exists, and is not a regular file. Choose another name.")
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError(f"Cannot write {str(path)!r}: it is read-only. Choose another name.")
    return target


def read_whole(path: Path) -> bytes:
    if not stat.S_ISREG(path.stat().st_mode):
        raise InputError(f"{str(path)!r} is not a bayesglm fit: it is not a regular file.")
    return path.read_bytes()


def seal_for(content: bytes | memoryview) -> bytes:
    """The last bytes of a saved fit. Readers of HDF5 ignore what follows the content."""
    return SEAL + hashlib.sha256(content).hexdigest().encode()


def is_sealed(content: bytes) -> bool:
    return content[-SEAL_LENGTH:].startswith(SEAL)


def is_intact(content: bytes) -> bool:
    return content[-SEAL_LENGTH:] == seal_for(memoryview(content)[:-SEAL_LENGTH])
