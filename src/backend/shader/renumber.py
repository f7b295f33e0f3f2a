"""Recode SPIR-V so that the same instructions have the same bytes in every kernel, for pack.py to share.

A kernel becomes the number of its local variables, and then a LEB128 number n for each of its words:
- an odd n is word n // 2 of a table that all kernels share. It holds the opcodes and literals, and the ids of
  types, constants and global variables, which are made the same in all kernels;
- an even n is an id within the function. 0 is a new one. 2 is the next local variable: they are declared in
  the order of their first uses, so the count goes through them twice. Any other n repeats the id that came
  n // 2 - 1 even numbers earlier.

runtime/kernel.cpp decodes this.
"""

import struct
from collections import Counter
from collections.abc import Iterator
from functools import cache

FIRST_LOCAL_ID = 2048  # As in runtime/kernel.cpp.
_FUNCTION, _VARIABLE, _SWITCH = 54, 59, 251
_NAMES = (5, 6)  # They serve only debuggers.
# By the opcodes of the SPIR-V specification, the operands that are not ids. A missing one fails the build.
_LITERALS = {
    **dict.fromkeys((3, 14, 17), slice(0, None)),
    **dict.fromkeys((11, 16, 21, 22, 71, 72, 247), slice(1, None)),
    **dict.fromkeys((23, 43, 50, 62, 246), slice(2, None)),
    **dict.fromkeys((61, 81, 250), slice(3, None)),
    **dict.fromkeys((52, 54, 59), slice(2, 3)),
    **dict.fromkeys((12, 349, 357), slice(3, 4)),
    32: slice(1, 2),
    82: slice(4, None),
    _SWITCH: slice(2, None, 2),
    **dict.fromkeys((1, 19, 20, 28, 29, 30, 33, 41, 42, 44, 46, 55, 56, 57, 65, 80, 83), slice(0)),
    **dict.fromkeys((*range(109, 206), *range(224, 243), 245, 248, 249, 253, 254, 255, 345), slice(0)),
}
_ENTRY_POINT = 15  # Its ids surround the name "main", which takes two words.
_TYPES = range(19, 40)  # Their result is the first operand; that of other declarations is the second.
_DECLARATIONS = range(19, 60)

Instruction = tuple[int, ...]
Token = tuple[int, ...]  # Words of the table are negative: -1 - word.


def _instructions(code: bytes) -> Iterator[Instruction]:
    words, at = struct.unpack(f"<{len(code) // 4}I", code), 5
    while at < len(words):
        if words[at] & 0xFFFF not in _NAMES:
            yield words[at : at + (words[at] >> 16)]
        at += words[at] >> 16


def leb128(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + leb128(number >> 7)


@cache
def _are_ids(first_word: int) -> list[bool]:
    """Say which words of an instruction are ids."""
    opcode, operands = first_word & 0xFFFF, range((first_word >> 16) - 1)
    literals = (0, 2, 3) if opcode == _ENTRY_POINT else operands[_LITERALS[opcode]]
    return [False, *(operand not in literals for operand in operands)]


def _words(instruction: Instruction) -> Iterator[tuple[int, bool]]:
    return zip(instruction, _are_ids(instruction[0]), strict=True)


def _global_ids(declarations: list[Instruction], known: dict[tuple[Instruction, int], int]) -> dict[int, int]:
    """Number each declaration by its text, and by how many like it came before. `known` spans all kernels."""
    ids: dict[int, int] = {}
    seen: Counter[Instruction] = Counter()
    for instruction in declarations:
        opcode = instruction[0] & 0xFFFF
        if opcode in _DECLARATIONS:
            text = tuple(ids.get(word, 0) if is_id else word for word, is_id in _words(instruction))
            seen[text] += 1
            ids[instruction[1 if opcode in _TYPES else 2]] = known.setdefault(
                (text, seen[text]), len(known) + 1
            )
    if len(known) >= FIRST_LOCAL_ID:
        raise ValueError(f"the kernels have over {FIRST_LOCAL_ID} global ids; raise FIRST_LOCAL_ID")
    return ids


def _tokens(code: bytes, known: dict[tuple[Instruction, int], int]) -> list[Token]:
    instructions = list(_instructions(code))
    # Slang has inlined all functions into one, whose variables follow its first label.
    (start,) = (at + 2 for at, one in enumerate(instructions) if one[0] & 0xFFFF == _FUNCTION)
    global_ids = _global_ids(instructions[: start - 2], known)
    variables = {one[2]: one for one in instructions[start:] if one[0] & 0xFFFF == _VARIABLE}
    body = [one for one in instructions[start:] if one[0] & 0xFFFF != _VARIABLE]
    used = dict.fromkeys(word for one in body for word, is_id in _words(one) if is_id and word in variables)
    in_order = [*instructions[:start], *(variables[variable] for variable in used), *body]

    tokens = []
    mentions: Counter[int] = Counter()
    last_turn: dict[int, int] = {}
    turn = 0
    for instruction in in_order:
        token = []
        for word, is_id in _words(instruction):
            if not is_id or word in global_ids:
                token.append(-1 - (global_ids[word] if is_id else word))
                continue
            if word in used and mentions[word] < 2:
                mentions[word] += 1
                token.append(2)
            else:
                token.append(2 + 2 * (turn - last_turn[word]) if word in last_turn else 0)
            last_turn[word] = turn
            turn += 1
        tokens.append(tuple(token))
    header = (*struct.unpack("<3I", code[:12]), FIRST_LOCAL_ID + len(last_turn), 0)
    return [(len(used), *(-1 - word for word in header)), *tokens]


def renumbered(modules: list[bytes]) -> tuple[list[int], list[list[bytes]]]:
    """Return the table of words, and the bytes of each instruction of each module."""
    known: dict[tuple[Instruction, int], int] = {}
    kernels = [_tokens(code, known) for code in modules]
    distinct = dict.fromkeys(token for tokens in kernels for token in tokens)
    frequent_first = Counter(number for token in distinct for number in token if number < 0).most_common()
    places = {number: 2 * place + 1 for place, (number, _) in enumerate(frequent_first)}
    coded = {token: b"".join(leb128(places.get(number, number)) for number in token) for token in distinct}
    return [-1 - number for number in places], [[coded[token] for token in tokens] for tokens in kernels]
