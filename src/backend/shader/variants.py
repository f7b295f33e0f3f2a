"""Each kernel's launch shapes and options. The planner chooses among those that a device can run."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

# Merges of more stages than this are quicker through shared memory than by shuffles.
SHUFFLE_STAGES = 3
DIGITS, MAX_WAYS, MIN_ELEMENTS_PER_RUN = 256, 288, 14  # As in the files constants.h.


@dataclass(frozen=True)
class Variant:
    family: str  # As in runtime/kernel.h.
    source: str
    threads: int
    items: int
    words: int = 1  # In a key, an index or a partial sum.
    subgroups: bool = False
    flag: str = ""  # The macro that tells families of one source apart.
    shared: bool = True
    tight: bool = False  # Shared memory holds the tile's slots and nothing else.
    keeps_keys: bool = False  # It holds the keys too, so they are read only once.
    buckets: bool = False
    float64: bool = False  # It needs a device that adds 64-bit floats itself.
    bins: int = 0  # Shared words in the kernel's own arrays, for each thread.
    slots: int = 0  # For each thread, if not one for each item.

    @property
    def name(self) -> str:
        options = ("tight", "keeps_keys", "buckets", "subgroups", "float64")
        traits = "".join(f"_{option}" for option in options if getattr(self, option))
        return f"{self.family}_{32 * self.words}_{self.threads}x{self.items}{traits}"

    @property
    def is_basic(self) -> bool:
        """Whether it is in the small set that the limit `generic` keeps to, which can do every job."""
        if self.source == "sort/sort_tile":
            return self.tight or (self.threads, self.items) == (128, 8)
        return self.threads <= 128

    @property
    def shared_words(self) -> int:
        """As place_of() in tile/slots.slang needs."""
        slots = self.threads * (self.slots or self.items) * self.shared
        if self.tight or not self.shared:
            return slots
        padded = slots + slots // 32
        return (padded * (1 + self.words) if self.keeps_keys else padded + slots // 1024 * 4) + 3

    @property
    def buckets_per_thread(self) -> int:
        """Odd, to spread over the banks. With 16 items, tiles of 8,192 slots in all must fit in 48 KiB."""
        if not self.buckets:
            return 0
        return 7 if self.items == 16 and self.flag != "MERGED" else 5

    @property
    def shared_bytes(self) -> int:
        ways = min(MAX_WAYS, self.threads * self.items // MIN_ELEMENTS_PER_RUN)
        parts = (self.threads + ways) * (self.flag == "MERGED")
        packing = (self.words + 3) * (self.source == "sort/sort_tile" and not self.tight)
        counters = (self.buckets_per_thread + self.bins) * self.threads
        return 4 * (self.shared_words + parts + packing + counters)

    def macros(self) -> dict[str, int]:
        flags = {flag: int(flag == self.flag) for flag in ("LISTED", "MERGED", "LEAST", "FLOAT_SUM")}
        return flags | {
            "THREADS": self.threads,
            "THREAD_BITS": self.threads.bit_length() - 1,
            "ITEMS": self.items,
            "ITEM_BITS": self.items.bit_length() - 1,
            "WORDS": self.words,
            "SUBGROUPS": int(self.subgroups),
            "SHUFFLE_STAGES": SHUFFLE_STAGES,
            "SHARED_WORDS": self.shared_words,
            "FLOAT64": int(self.float64),
            "TIGHT": int(self.tight),
            "KEEPS_KEYS": int(self.keeps_keys),
            "BINS": self.bins,
            "BUCKETS": self.buckets_per_thread,
        }


def _sorts(words: int, subgroups: bool) -> Iterator[Variant]:
    """In order of preference: a large job takes the first whose tile holds a row."""
    rows = partial(Variant, "sort_rows", "sort/sort_tile", words=words, subgroups=subgroups)
    one_word = words == 1
    for items in [16] * one_word + [8]:
        yield rows(32, items, keeps_keys=True)
    if one_word:
        yield rows(64, 16, buckets=True)
    for threads, items in [(128, 8), (128, 16), (256, 16), (512, 8)]:
        # Shared memory limits how many workgroups run at once. On an H100, a multiprocessor seems to get
        # about 96 KiB, and 48 on a queue that can draw. So only the shapes for small jobs keep their keys.
        piece = rows(threads, items, keeps_keys=one_word and items == 8, buckets=True)
        yield piece
        yield replace(piece, family="multiway_merge", flag="MERGED")
        if threads == 128:
            yield replace(piece, family="sort_segments", flag="LISTED", keeps_keys=True, buckets=False)
    yield rows(256, 16, tight=True)
    yield rows(512, 16, buckets=True)
    if one_word:
        yield rows(256, 32, tight=True)


def _selects(words: int, subgroups: bool) -> Iterator[Variant]:
    """By the size of the tile. The shape with four items is for jobs of few rows."""
    one_word = words == 1
    shapes = [(128, 8), (128, 16), (256, 16), *[(1024, 4)] * one_word, (512, 16), *[(1024, 16)] * one_word]
    for threads, items in shapes:
        slots = 4 if items == 4 else 8  # Twice kUpperHalf.
        yield Variant(
            "radix_select", "select/radix_select", threads, items, words, subgroups, bins=2, slots=slots
        )


def _radix_passes() -> Iterator[Variant]:
    """Of each family, the first is for large jobs and the last for small ones."""
    yield Variant("radix_histogram", "sort/radix_sort/histogram", 128, 8, shared=False, bins=2)
    for items in (32, 2):
        yield Variant("counting_fill", "sort/radix_sort/fill", 128, items, slots=2)
    for subgroups, threads in product((False, True), (256, 128)):
        slots = 1 + 2 * DIGITS // threads  # A word for each thread, and two for each digit.
        yield Variant(
            "radix_scatter", "sort/radix_sort/scatter", threads, 16, 1, subgroups, bins=16, slots=slots
        )


def variants(language: str) -> Iterator[Variant]:
    yield Variant("zero", "elementwise/zero", 128, 8, shared=False)
    yield Variant("gather", "elementwise/gather", 128, 4, words=2, shared=False)
    yield Variant("transpose", "elementwise/transpose", 128, 8)
    yield Variant("list_segments", "sort/list_segments", 128, 1, words=2, shared=False)
    yield Variant("size_dispatches", "sort/merge_sort/size_dispatches", 128, 1, shared=False)
    yield Variant("bitonic_top_k", "select/bitonic_top_k", 128, 8, slots=16)
    yield Variant("shift_rows", "select/shift_rows", 128, 4, shared=False)
    yield Variant("philox", "sampling/philox", 128, 1, shared=False)
    yield Variant("mask_logits", "sampling/mask_logits", 128, 4, shared=False)
    yield Variant("penalize", "sampling/penalize", 128, 1, words=2, shared=False)
    for subgroups in (False, True):  # It has three lists of 1,024 words.
        yield Variant("route_experts", "routing/route_experts", 64, 1, 1, subgroups, bins=48, slots=3)
    yield from _radix_passes()
    for threads, bins in [(1024, 8), (128, 32)]:
        yield Variant("count_keys", "sort/counting_sort/count_keys", threads, 16, shared=False, bins=bins)
    yield Variant("fill_keys", "sort/counting_sort/fill_keys", 128, 32, shared=False)
    for words in (1, 2):
        yield Variant("elementwise", "elementwise/elementwise", 128, 4, words, shared=False)
        yield Variant("binary_search", "search/binary_search", 128, 4, words, shared=False)
        yield Variant("combine", "statistics/combine", 128, 4, words, shared=False)
        yield Variant("select_digits", "statistics/select_digits", 128, 4, words, bins=16, slots=1)
        yield Variant("build_min_tree", "select/build_min_tree", 128, 4, words, slots=4 * words + 1)
        for subgroups in (False, True):
            yield Variant("run_length_encode", "search/run_length_encode", 128, 8, words, subgroups)
            yield from _selects(words, subgroups)
            for threads, items in [(128, 4), (512, 8), *[(1024, 8)] * (words == 1)]:
                yield Variant("sample", "sampling/sample", threads, items, words, subgroups, bins=8, slots=2)
            yield Variant(
                "log_probabilities", "sampling/log_probabilities", 128, 8, words, subgroups, slots=3
            )
            yield from _sorts(words, subgroups)
            for threads, runs in [(32, 1), (64, 1), (128, 1), (256, 1), (256, 2)]:
                yield Variant(
                    "merge_partition", "sort/merge_sort/partition", threads, runs, words, subgroups, slots=4
                )
            for rule, flag in (("integers", ""), ("floats", "FLOAT_SUM"), ("least", "LEAST")):
                yield Variant(f"scan_{rule}", "scan/scan", 128, 16 // words, words, subgroups, flag)
    # Last, because ts_kernel's list ends before it: only our own devices run it.
    if language != "msl":
        yield Variant("scan_floats", "scan/scan", 128, 8, 2, subgroups=True, flag="FLOAT_SUM", float64=True)
