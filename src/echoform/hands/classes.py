"""The answers that a hand model can give."""

import re

NO_HAND = "no hand"
UNSURE = "unsure"


def class_name(label: str) -> str:
    """A label as models store it. `no_hand`, `No-Hand`, `none` and `empty` all mean no hand."""
    plain = re.sub(r"[\s_-]+", "", label).casefold()
    return NO_HAND if plain in ("nohand", "none", "empty") else label
