"""Write the C++ table of one language's kernels, with the code that they share stored once.

The method is relative Lempel-Ziv (Kuruppu, Puglisi and Zobel, 2010): each kernel is a list of stretches of
one dictionary, which grows by whatever no earlier kernel had. runtime/kernel.cpp puts them together again.
"""

import re
from collections import defaultdict
from itertools import accumulate

from minify import Minifier
from renumber import leb128, renumbered
from variants import Variant

BYTES_PER_LITERAL = 4000  # MSVC takes 16,380 characters in one, though any number of them in a row.
# A shorter match saves little, and cuts up a stretch that later kernels could have taken whole. Text is also
# downloaded with gzip, which stores short matches better.
MIN_SPIRV_MATCH_BYTES, MIN_TEXT_MATCH_BYTES = 30, 80
CANDIDATES = 8  # The latest places in the dictionary that are tried for a match.


class Dictionary:
    """Holds tokens, which are instructions or statements. A match starts with `prefix` equal ones."""

    def __init__(self, prefix: int, min_match_bytes: int) -> None:
        self.tokens: list[bytes] = []
        self._prefix = prefix
        self._min_match_bytes = min_match_bytes
        self._places: defaultdict[tuple[bytes, ...], list[int]] = defaultdict(list)

    def _longest_match(self, tokens: list[bytes], at: int) -> range:
        longest = range(0)
        for start in self._places.get(tuple(tokens[at : at + self._prefix]), [])[-CANDIDATES:]:
            most, length = min(len(self.tokens) - start, len(tokens) - at), self._prefix
            while length < most and self.tokens[start + length] == tokens[at + length]:
                length += 1
            longest = max(longest, range(start, start + length), key=len)
        return longest

    def add(self, tokens: list[bytes]) -> list[range]:
        """Return the stretches of the dictionary that make up `tokens`."""
        stretches: list[range] = []
        at = 0
        while at < len(tokens):
            match = self._longest_match(tokens, at)
            if sum(map(len, tokens[at : at + len(match)])) < self._min_match_bytes:
                match = range(len(self.tokens), len(self.tokens) + 1)
                self.tokens.append(tokens[at])
                self._places[tuple(self.tokens[-self._prefix :])].append(len(self.tokens) - self._prefix)
            at += len(match)
            if stretches and stretches[-1].stop == match.start:
                match = range(stretches.pop().start, match.stop)
            stretches.append(match)
        return stretches


def _literals(code: bytes, is_text: bool) -> str:
    """Return the bytes as C++ string literals, which compile much faster than a list of numbers."""
    # A digit would lengthen a short octal escape before it. Text has few escapes, which are all long.
    escaped = b'"\\?' + b"01234567" * (not is_text)
    spellings = [
        chr(byte) if 32 <= byte < 127 and byte not in escaped else f"\\{byte:0{3 * is_text}o}"
        for byte in range(256)
    ]
    parts = (code[start : start + BYTES_PER_LITERAL] for start in range(0, len(code), BYTES_PER_LITERAL))
    return "\n".join(f'"{part.decode("latin-1").translate(spellings)}"' for part in parts)


def table(language: str, compiled: dict[Variant, bytes]) -> str:
    if language == "spirv":
        words, kernels = renumbered(list(compiled.values()))
        dictionary = Dictionary(8, MIN_SPIRV_MATCH_BYTES)
    else:
        texts = map(Minifier(language), map(bytes.decode, compiled.values()))
        words, kernels = [], [re.findall(rb"[^;]*;|[^;]+", text.encode()) for text in texts]
        dictionary = Dictionary(2, MIN_TEXT_MATCH_BYTES)
    stretches = [dictionary.add(tokens) for tokens in kernels]
    offsets = [0, *accumulate(map(len, dictionary.tokens))]

    lines = ['#include "backend/shader/runtime/kernel.h"', "namespace ts::shader {"]
    lines.append(f"static const char kShared[] =\n{_literals(b''.join(dictionary.tokens), not words)};")
    if words:
        lines.append(f"static const u32 kWords[] = {{{', '.join(map(str, words))}}};")
    lines.append(
        f"static constexpr Dictionary kDictionary = {{kShared, {'kWords' if words else 'nullptr'}}};"
    )
    rows = []
    for variant, parts in zip(compiled, stretches, strict=True):
        listed = b"".join(
            leb128(offsets[one.start]) + leb128(offsets[one.stop] - offsets[one.start]) for one in parts
        )
        lines.append(f"static const char {variant.name}[] =\n{_literals(listed, False)};")
        family = "".join(word.title() for word in variant.family.split("_"))
        shape = f"{variant.words}, {variant.threads}, {variant.items}, {variant.shared_bytes}"
        flags = ", ".join(
            str(flag).lower()
            for flag in (variant.subgroups, variant.float64, variant.buckets, variant.is_basic)
        )
        code = f"&kDictionary, {{{variant.name}, {len(listed)}}}"
        rows.append(f'{{"{variant.name}", Family::k{family}, {shape}, {flags}, {code}}},')
    lines += ["static constexpr Kernel kKernels[] = {", *rows, "};"]
    return "\n".join(
        [*lines, f"std::span<const Kernel> {language}_kernels() {{ return kKernels; }}", "}", ""]
    )
