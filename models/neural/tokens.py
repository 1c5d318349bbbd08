"""Titles and attributes as bags of tokens, so that similar items and users share weights."""

import re
from math import log
from zlib import crc32

import numpy as np
import pyarrow as pa

from okaeri.models.core.catalogue import LISTING_COLUMNS
from okaeri.models.core.ragged import Ints, find
from okaeri.models.neural.encoder import normalise

MOST_TOKENS = 16
_VOCABULARY = 20_000
_NO_TOKEN = -1

# Japanese and Chinese have no spaces, so their words are overlapping pairs of characters.
_WORD = re.compile(r"(?=([\u3040-\u9fff]{2}))|([^\W\u3040-\u9fff]+)")
_NUMBER = re.compile(r"\d{1,18}(\.\d+)?")


def hashed_tokens(rows: pa.Table) -> Ints:
    """A row of token hashes for each item or user: attributes first, then the title's words."""
    names = [name for name in rows.column_names if name not in (*LISTING_COLUMNS, "user_id")]
    bags: list[list[int]] = [[] for _ in range(len(rows))]
    for name in sorted(names, key=lambda name: (name == "title", name)):
        column = rows[name].combine_chunks().dictionary_encode()
        tokens = [_tokens(name, value) for value in column.dictionary.to_pylist()]
        for bag, value in zip(bags, column.indices.to_pylist(), strict=True):
            if value is not None:
                bag += tokens[value]
    hashes = np.full((len(rows), min(MOST_TOKENS, max(map(len, bags), default=0))), _NO_TOKEN)
    if hashes.size:
        for row, bag in zip(hashes, bags, strict=True):
            row[: len(bag)] = bag[:MOST_TOKENS]
    return hashes


def _tokens(name: str, value: str) -> list[int]:
    value = normalise(value)
    if name == "title":
        words = [pair or word for pair, word in _WORD.findall(value)]
    elif _NUMBER.fullmatch(value):
        # A number may be a code or an amount; as an amount, it is like those within a fifth.
        words = [value, f"about {round(5 * log(1 + float(value)))}"]
    else:
        words = [value]
    return [crc32(f"{name}={word}".encode()) for word in dict.fromkeys(words)]


def vocabulary(hashes: Ints) -> Ints:
    """The commonest tokens, in order. One that only a single row has would say nothing new."""
    tokens, counts = np.unique(hashes[hashes != _NO_TOKEN], return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[: min(_VOCABULARY, (counts > 1).sum())]
    return np.sort(tokens[commonest])


def numbered(hashes: Ints, known: Ints) -> Ints:
    """Tokens by their place in the vocabulary, from 1; 0 where there is none."""
    at, found = find(known, hashes.ravel())
    return ((at + 1) * found).reshape(hashes.shape)
