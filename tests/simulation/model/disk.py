"""Files in memory, behind the part of `Path` that the host uses. A folder is a dict."""

import errno
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import cache, cached_property
from pathlib import PurePosixPath
from types import SimpleNamespace
from typing import NamedTuple


class File(NamedTuple):
    text: str
    st_mtime: float

    st_mtime_ns = property(lambda file: int(file.st_mtime * 1e9))
    st_size = property(lambda file: len(file.text))


class Link(NamedTuple):
    target: str


class Disk:
    def __init__(self, box):
        self.box, self.root = box, {}
        Path.disk = self

    def get(self, path):
        entry = self.root
        for name in path.names:
            if (entry := entry.get(name)) is None:
                break
        return entry

    def put(self, path, entry):
        """None removes what is there. Folders are made as they are needed."""
        self.box.clock.require_alive()
        folder = self.root
        for name in path.names[:-1]:
            folder = folder.setdefault(name, {})
        if entry is None:
            folder.pop(path.name, None)
        else:
            folder[path.name] = entry

    def change(self, path, entry):
        """As an effect, at which a fault can strike."""
        with self.box.writing(path):
            self.put(path, entry)

    def file(self, text):
        return File(text, self.box.clock.now)


@cache
def path_of(*parts):
    """Each is made only once, since pathlib would take most of the simulation's time."""
    return Path(*parts)


class Path(PurePosixPath):
    disk = None
    names = cached_property(lambda path: path.parts[1:])
    parent = cached_property(lambda path: path_of(*path.parts[:-1]))

    def __truediv__(self, name):
        return path_of(self, name)

    def resolve(self):
        return self.readlink().resolve() if self.is_symlink() else self

    def readlink(self):
        return path_of(self._require(self.disk.get(self)).target)

    def is_symlink(self):
        return isinstance(self.disk.get(self), Link)

    def exists(self):
        return self._entry() is not None

    def is_dir(self):
        return isinstance(self._entry(), dict)

    def is_file(self):
        return isinstance(self._entry(), File)

    def stat(self):
        return self._require(self._entry())

    def read_text(self, *_, **__):
        return self.stat().text

    def read_bytes(self):
        return self.read_text().encode()

    def glob(self, pattern):
        first, _, rest = pattern.partition("/")
        if first == "**":
            return self.rglob(rest)
        found = [self / name for name in self._entry() or {} if fnmatchcase(name, first)]
        folders = [path for path in found if path.is_dir()] if "/" in pattern else found
        return [path for folder in folders for path in folder.glob(rest)] if rest else folders

    def rglob(self, pattern):
        return [*self.glob(pattern), *(path for folder in self.glob("*/") for path in folder.rglob(pattern))]

    def write_text(self, text):
        self.disk.put(self, self.disk.file(text))

    def write_bytes(self, content):
        self.write_text(content.decode())

    @contextmanager
    def open(self, mode):
        assert mode == "a"
        yield SimpleNamespace(write=lambda text: self.write_text((self.read_text() if self.exists() else "") + text))

    def touch(self):
        self.write_text(self.read_text() if self.exists() else "")

    def mkdir(self, *_, **__):
        if not self.exists():
            self.disk.put(self, {})

    def rename(self, target):
        self.disk.put(target, self.stat())
        self.disk.put(self, None)

    def unlink(self, missing_ok=False):
        if self.disk.get(self) is not None:
            self.disk.change(self, None)
        elif not missing_ok:
            self._require(None)

    def rmdir(self):
        if self.stat():
            raise OSError(errno.ENOTEMPTY, "Directory not empty", str(self))
        self.disk.put(self, None)

    def _entry(self):
        entry = self.disk.get(self)
        return path_of(entry.target)._entry() if isinstance(entry, Link) else entry

    def _require(self, entry):
        if entry is None:
            raise FileNotFoundError(errno.ENOENT, "No such file or directory", str(self))
        return entry
