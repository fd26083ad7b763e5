"""Answers to `since`: stored records as they were published, a page at a time, across missions."""

import os
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgpack

from auvdetect.onboard import wire
from auvdetect.onboard.journal import id_lists, layout
from auvdetect.onboard.journal.id_lists import IdLists

PAGE_RECORDS = 500
PAGE_BYTES = 256 * 1024
_SHORTENED = msgpack.packb(id_lists.KEY)


def records_above(seq: int, path: Path, end: int | None = None, lists: IdLists | None = None) -> Iterator[bytes]:
    """The packed records of one file. For the current mission, give how much of it is stored, and its lists."""
    with open(path, "rb") as stream:
        end = os.fstat(stream.fileno()).st_size if end is None else end
        for frame in layout.frames(stream, layout.offset_before(stream, seq + 1, end), end):
            if frame.first_seq + frame.records - 1 <= seq:
                continue
            for at, packed in enumerate(frame.packed_records(), frame.first_seq):
                if at > seq and _SHORTENED in packed:
                    yield msgpack.packb((lists or _lists_of(path, end)).restore(msgpack.unpackb(packed)))
                elif at > seq:
                    yield packed


@lru_cache(maxsize=1)
def _lists_of(path: Path, end: int) -> IdLists:
    lists = IdLists()
    with open(path, "rb") as stream:
        for frame in layout.frames(stream, end=end):
            for body in frame.bodies() if _SHORTENED in frame.payload else ():
                lists.learn(body)
    return lists


def page_of(records: Iterable[bytes], **fields: Any) -> bytes:
    """The first of `records`, packed into an answer without being unpacked."""
    page: list[bytes] = []
    size, more = 0, False
    for body in records:
        if more := len(page) >= PAGE_RECORDS or size >= PAGE_BYTES:
            break
        page.append(body)
        size += len(body)
    packer, fields = msgpack.Packer(), {"v": wire.VERSION, "more": more, **fields}
    head = [packer.pack_map_header(len(fields) + 1), *(packer.pack(item) for pair in fields.items() for item in pair)]
    return b"".join([*head, packer.pack("records"), packer.pack_array_header(len(page)), *page])
