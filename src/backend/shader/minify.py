"""Shorten Slang's WGSL or MSL, and give it names that are the same in every kernel.

Slang ends each name that it makes in a number, which is unique within a module and differs between modules.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import count, product
from string import ascii_letters, ascii_lowercase, ascii_uppercase, digits

_NAME = re.compile(r"\b(?:_S\d+|[A-Za-z_]\w*_\d+)\b")
_ATOM = r"(?:\w+|\(\*\w+\))(?:\.\w+|->\w+|\[\w+\])*"
# In a function's body. They are applied until nothing changes.
_BODY_REWRITES = [
    # Two small letters may start the type of a cast, and in WGSL a name before `<` starts a template.
    (rf"(?<![\w>)])\((?![a-z]{{2}})({_ATOM})\)(?! < )", r"\1"),
    (r"\(&(\w+)\)->", r"\1."),
    (r"&\(\*(\w+)\)(?![.\[-])", r"\1"),
]
_WGSL_REWRITES = [
    (r"\bu32\((\d+)\)", r"\1u"),
    (r"\bi32\((\d+)\)", r"\1i"),
    (r"\[(\d+)[iu]\]", r"[\1]"),
    (r"(?m)^(var \w+) : [^=\n]+ = ", r"\1 = "),
    (r"(?m)^for\(;;\)$", "loop"),
]
_MSL_REWRITES = [(r"\[(?:int\((\d+)\)|(\d+)U)\]", r"[\1\2]")]


def _items(code: str) -> Iterator[str]:
    """Yield each declaration at the top level."""
    depth, lines = 0, []
    for line in code.splitlines():
        lines.append(line)
        depth += line.count("{") - line.count("}")
        if depth == 0 and line.endswith(("}", ";")):
            yield "\n".join(lines)
            lines = []


def _is_function(item: str) -> bool:
    return item.endswith("}")


def _local_names() -> Iterator[str]:
    """No word of either language has one letter, or a letter and digits that start with 0."""
    yield from ascii_letters
    for number in count():
        yield from (f"{letter}0{number or ''}" for letter in ascii_letters)


def _renamed(text: str, names: dict[str, str]) -> str:
    return _NAME.sub(lambda match: names.get(match[0], match[0]), text)


def _rewritten(text: str, rewrites: list[tuple[str, str]]) -> str:
    for pattern, replacement in rewrites:
        text = re.sub(pattern, replacement, text)
    return text


def _without_double_parentheses(text: str) -> str:
    opened: list[int] = []
    dropped: set[int] = set()
    inner = None
    for match in re.finditer(r"[()]", text):
        if match[0] == "(":
            opened.append(match.start())
            continue
        pair = (opened.pop(), match.start())
        if inner == (pair[0] + 1, pair[1] - 1):
            dropped.update(inner)
        inner = pair
    return "".join(character for at, character in enumerate(text) if at not in dropped)


def _squeezed(function: str) -> str:
    head, _, body = function.partition("\n{\n")
    body = _without_double_parentheses(re.sub(r"return;\n}\Z", "}", body))
    while (shorter := _rewritten(body, _BODY_REWRITES)) != body:
        body = shorter
    # A space stays between two words, and between two operators.
    body = re.sub(r"(?<=[\w)\]]) (?=\W)|(?<=\W) (?=[\w(])", "", body)
    body = re.sub(r"(?<=[;{}])\n|\n(?=\{)", "", body)
    return f"{head}\n{{{body}"


class Minifier:
    """Remembers the short name of everything that is not local to a function."""

    def __init__(self, language: str) -> None:
        self._rewrites = _WGSL_REWRITES if language == "wgsl" else _MSL_REWRITES
        # A capital, and one or two small letters or digits. Neither language reserves such a word, and
        # no local name is one.
        rests = (rest for size in (1, 2) for rest in product(ascii_lowercase + digits[1:], repeat=size))
        self._unused = (capital + "".join(rest) for rest in rests for capital in ascii_uppercase)
        self._short: dict[tuple[str, int], str] = {}
        self._squeezed: dict[str, str] = {}

    def __call__(self, code: str) -> str:
        items = list(_items(_rewritten(code, self._rewrites)))
        mentions = Counter(name for item in items for name in set(_NAME.findall(item)))
        names: dict[str, str] = {}
        stems: Counter[str] = Counter()
        functions: dict[str, str] = {}  # From the text without its name, to that name.
        kept = []
        for item in items:
            new = [name for name in dict.fromkeys(_NAME.findall(item)) if name not in names]
            shared = [name for name in new if mentions[name] > 1 or not _is_function(item)]
            local = dict(zip((name for name in new if name not in shared), _local_names(), strict=False))
            text = _renamed(item, names | local)
            # Slang repeats a function for each kind of argument, often with the same text.
            key = text.replace(shared[0], "") if _is_function(item) and len(shared) == 1 else None
            if key in functions:
                names[shared[0]] = functions[key]
                continue
            for name in shared:
                stem = name.rstrip("0123456789")
                stems[stem] += 1
                if (stem, stems[stem]) not in self._short:
                    self._short[stem, stems[stem]] = next(self._unused)
                names[name] = self._short[stem, stems[stem]]
            if key is not None:
                functions[key] = names[shared[0]]
            text = _renamed(text, names)
            if _is_function(item) and text not in self._squeezed:
                self._squeezed[text] = _squeezed(text)
            kept.append(self._squeezed.get(text, text))
        return "\n".join(kept) + "\n"
