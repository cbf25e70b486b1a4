"""RE2 patterns that accept the spellings which `data.kinds.category` takes for one category."""

import functools
import re
import unicodedata

from polytrain.data.numbers import GAPS

_SPACE = r"[\s\p{Z}\x{0b}\x{85}]"


def category_pattern(key: str) -> str:
    """The pattern of a folded category. The empty one stands for every marker of a gap."""
    forms = sorted(GAPS) if not key else {key: 0, unicodedata.normalize("NFD", key): 0}
    zeros = r"(?:[.,]0+)?" if re.fullmatch(r"-?\d+", key) else ""
    return f"(?i){_SPACE}*(?:{'|'.join(map(_spellings, forms))}){zeros}{_SPACE}*"


def _spellings(text: str) -> str:
    """RE2 folds case one character at a time, so it has to be told that ß is ss."""
    longer = _longer_folds()
    pieces = re.findall("|".join([*sorted(longer, key=len, reverse=True), "."]), text, re.DOTALL)
    return "".join(
        f"(?:{_escaped(piece)}|[{_escaped(longer[piece])}])" if piece in longer else _escaped(piece)
        for piece in pieces
    )


def _escaped(text: str) -> str:
    plain = (c if c.isascii() and c.isalnum() else rf"\x{{{ord(c):x}}}" for c in text)
    return "".join(plain).replace(r"\x{20}", f"{_SPACE}+").replace(r"\x{27}", "['’]")


@functools.cache
def _longer_folds() -> dict[str, str]:
    """For each fold of several characters, the characters that have it."""
    folds: dict[str, str] = {}
    for character in map(chr, range(0x10000)):
        if len(folded := character.casefold()) > 1:
            folds[folded] = folds.get(folded, "") + character
    return folds
