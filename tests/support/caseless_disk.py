"""Shows a folder as a disk that ignores letter case and keeps it: python caseless_disk.py FOLDER MOUNT_POINT"""

import os
import sys
from pathlib import Path

import mfusepy


class CaselessDisk(mfusepy.Operations):
    use_ns = True

    def __init__(self, folder):
        self._folder = Path(folder)

    def _stored(self, path):
        stored = self._folder
        for name in Path(path).parts[1:]:
            spellings = {entry.casefold(): entry for entry in os.listdir(stored)}
            stored /= spellings.get(name.casefold(), name)
        return stored

    def getattr(self, path, fh=None):
        status = self._stored(path).lstat()
        plain = {name: getattr(status, name) for name in ("st_mode", "st_ino", "st_nlink", "st_size", "st_uid")}
        return plain | {name: getattr(status, f"{name}_ns") for name in ("st_mtime", "st_ctime")}

    def readdir(self, path, fh):
        return [(name, self.getattr(f"{path}/{name}"), 0) for name in os.listdir(self._stored(path))]

    def create(self, path, mode, fi=None):
        self._stored(path).touch(mode)
        return 0

    def read(self, path, size, offset, fh):
        return self._stored(path).read_bytes()[offset : offset + size]

    def write(self, path, data, offset, fh):
        with self._stored(path).open("r+b") as file:
            file.seek(offset)
            return file.write(data)

    def truncate(self, path, length, fh=None):
        os.truncate(self._stored(path), length)

    def rename(self, old, new):
        is_respelling = old.casefold() == new.casefold()
        source = self._stored(old)
        source.rename(source.with_name(Path(new).name) if is_respelling else self._stored(new))

    def chmod(self, path, mode):
        self._stored(path).chmod(mode)

    def mkdir(self, path, mode):
        self._stored(path).mkdir(mode)

    def rmdir(self, path):
        self._stored(path).rmdir()

    def unlink(self, path):
        self._stored(path).unlink()


if __name__ == "__main__":
    uncached = {"attr_timeout": 0, "entry_timeout": 0}
    mfusepy.FUSE(CaselessDisk(sys.argv[1]), sys.argv[2], foreground=True, nothreads=True, use_ino=True, **uncached)
