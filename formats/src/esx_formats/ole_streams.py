"""The bytes of a stream in an OLE file."""

from esx.formats import File


def stream_of(file: File, *path: str) -> bytes:
    """Empty if there is none. The oldest documents are not OLE."""
    if not file.head.startswith(b"\xd0\xcf"):
        return b""
    ole = file.ole
    entry = ole.root
    for name in path:
        if (entry := entry.kids_dict.get(name.lower())) is None:
            return b""
    # olefile reads a sector at a time, though most streams lie in a few long runs of them.
    if entry.size >= ole.minisectorcutoff and not entry.kids:
        runs, count = [], -(-entry.size // ole.sectorsize)
        sector, following = entry.isectStart, ole.fat
        while 0 < count <= len(following) and sector < len(following):
            first, last = sector, min(sector + count, len(following)) - 1
            while sector < last and following[sector] == sector + 1:
                sector += 1
            ole.fp.seek((first + 1) * ole.sectorsize)
            runs.append(ole.fp.read((sector + 1 - first) * ole.sectorsize))
            count, sector = count - (sector + 1 - first), following[sector]
        if len(data := b"".join(runs)) >= entry.size:
            return data[: entry.size]
    return bytes(ole.openstream(list(path)).read())
