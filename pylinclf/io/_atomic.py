"""Replacing a file, so that it is always the old one or the new one, whole."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


def write_lines(path: Path, lines: Iterable[str]) -> None:
    content = (f"{line}\n".encode("ascii") for line in lines)
    if path.exists() and not path.is_file():  # a pipe or a device must stay one
        with path.open("wb") as file:
            file.writelines(content)
        return
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".pylinclf-{secrets.token_hex(8)}")
    try:
        with draft.open("xb") as file:
            if target.exists():
                _copy_access(target, draft)
            file.writelines(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except BaseException as error:
        with suppress(OSError):
            draft.unlink()
        if isinstance(error, OSError):
            error.filename = os.fspath(path)
        raise


def _copy_access(old: Path, new: Path) -> None:
    old.open("ab").close()  # a rename would not respect a read-only file
    with suppress(OSError):  # some file systems have no modes
        shutil.copystat(old, new)
    if sys.platform != "win32":
        with suppress(OSError):  # any member may set the group, but only root the owner
            os.chown(new, -1, old.stat().st_gid)
            os.chown(new, old.stat().st_uid, -1)
