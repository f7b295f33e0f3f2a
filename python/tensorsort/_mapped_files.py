"""Finds arrays that share memory at different addresses, as two maps of one file do."""

from collections.abc import Iterator
from pathlib import Path

from tensorsort._libraries.base import Array

_MAPS = Path("/proc/self/maps")

# A file's device and inode, and a span of offsets in it.
_FilePart = tuple[tuple[str, str], int, int]


def _file_parts(span: tuple[int, int], maps: list[list[str]]) -> Iterator[_FilePart]:
    for addresses, _, offset, device, inode in maps:
        begin, end = (int(address, 16) for address in addresses.split("-"))
        if inode != "0" and begin < span[1] and span[0] < end:
            shift = int(offset, 16) - begin
            yield (device, inode), max(span[0], begin) + shift, min(span[1], end) + shift


def refuse_shifted_maps(argument: str, result: Array, inputs: list[Array], results: list[Array]) -> None:
    """Refuse a result that overlaps another argument through a second map of one file.

    An input that starts at the same byte is left to the native check, which finds such pairs itself.
    """
    span = result.borrowed_span()
    if span is None:
        return
    others = [(other, theirs) for other in inputs + results if (theirs := other.borrowed_span())]
    # Where the addresses overlap too, the native check sees all that there is.
    others = [(other, theirs) for other, theirs in others if theirs[1] <= span[0] or span[1] <= theirs[0]]
    if not others or not _MAPS.exists():
        return
    maps = [line.split()[:5] for line in _MAPS.read_text(errors="replace").splitlines()]
    mine = list(_file_parts(span, maps))

    def start_of(array: Array) -> list[_FilePart]:
        return list(_file_parts((array.address, array.address + 1), maps))

    for other, theirs in others:
        overlaps = any(
            file == own_file and begin < own_end and own_begin < end
            for file, begin, end in _file_parts(theirs, maps)
            for own_file, own_begin, own_end in mine
        )
        if overlaps and (other in results or start_of(other) != start_of(result)):
            raise ValueError(
                f"{argument} and another argument are maps of overlapping parts of one file; a result may be"
                " an input itself, and must otherwise have its own memory"
            )
