"""Where a session's model came from, so that it can be had again without keeping a copy."""

import contextlib
import os
import tempfile
import time
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from sard.errors import FileError

# File times advance in ticks, so a file that is younger than this could change unnoticed.
_TICK_NS = 50_000_000


class LoadedFile:
    """A file that has just been loaded, by a load that began at `started_ns`."""

    def __init__(self, path: str, started_ns: int) -> None:
        self._path = os.path.realpath(path)
        self._stamp: tuple[int, ...] | None = None  # stays so if the file has changed already
        self._checksum: int | None = None
        with contextlib.suppress(OSError), open(self._path, "rb") as file:
            changed_ns = os.fstat(file.fileno()).st_ctime_ns
            if time.time_ns() - changed_ns < _TICK_NS:
                self._checksum = 0
                while block := file.read(1 << 20):
                    self._checksum = zlib.crc32(block, self._checksum)
            if not started_ns < changed_ns <= time.time_ns():
                self._stamp = _stamp_of(file)

    def read(self) -> bytes:
        refusal = f"the session cannot be pickled, because '{self._path}'"
        try:
            with open(self._path, "rb") as file:
                content = file.read()
                stamp = _stamp_of(file)
        except OSError as error:
            raise FileError(f"{refusal} cannot be read again: {error.strerror}") from None
        if stamp != self._stamp or self._checksum not in (None, zlib.crc32(content)):
            raise FileError(f"{refusal} has changed since it was loaded; load it again")
        return content


def _stamp_of(file: BinaryIO) -> tuple[int, ...]:
    status = os.fstat(file.fileno())
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@dataclass(frozen=True)
class Origin:
    """A model, and its external data by location. Pickling replaces each file by its content."""

    model: bytes | LoadedFile
    data: Mapping[str, bytes | LoadedFile]

    def __reduce__(self) -> tuple[object, ...]:
        data = {location: _content(part) for location, part in self.data.items()}
        return Origin, (_content(self.model), data)

    @contextlib.contextmanager
    def unpacked(self) -> Iterator[tuple[bytes, str]]:
        """The model, and a folder that holds its external data for as long as it is loading."""
        if not self.data:
            yield _content(self.model), ""
            return
        with tempfile.TemporaryDirectory(prefix="sard-") as folder:
            for location, part in self.data.items():
                path = Path(folder, location)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(_content(part))
            yield _content(self.model), folder


def _content(part: bytes | LoadedFile) -> bytes:
    return part if isinstance(part, bytes) else part.read()
