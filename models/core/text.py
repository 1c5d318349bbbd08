"""Queries, titles and attributes as text that can be compared, and as bags of tokens."""

import re
import unicodedata
from itertools import chain
from math import log
from zlib import crc32

import numpy as np
import pyarrow as pa

from okaeri.models.core.catalogue import LISTING_COLUMNS, attribute_values
from okaeri.models.core.ragged import Ints, spans

# Thai, Lao, Burmese, Khmer, Japanese and Chinese have no spaces between words. Their tokens are
# overlapping pairs of characters.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff"
_WORD = re.compile(rf"(?=([{_UNSPACED}]{{2}}))|([^\W{_UNSPACED}]+)")
_NUMBER = re.compile(r"\d{1,18}(\.\d+)?")


def normalise(text: str) -> str:
    """The text in NFKC and lower case, with single spaces."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def tokenise(rows: pa.Table) -> tuple[Ints, Ints]:
    """The row and the hash of every token of some items or users, by row. Titles come last."""
    names = [name for name in rows.column_names if name not in (*LISTING_COLUMNS, "user_id")]
    found = [np.empty((2, 0), np.int64)]
    for name in sorted(names, key=lambda name: (name == "title", name)):
        row, values = attribute_values(rows[name])
        encoded = values.cast(pa.large_string()).dictionary_encode()
        bags = [_tokens(name, value) for value in encoded.dictionary.to_pylist()]
        lengths, value = np.array(list(map(len, bags)), np.int64), encoded.indices.to_numpy()
        cell, at = spans((lengths.cumsum() - lengths)[value], lengths[value])
        found.append(np.stack([row[cell], np.fromiter(chain(*bags), np.int64)[at]]))
    row, hashes = np.hstack(found)
    order = row.argsort(kind="stable")
    return row[order], hashes[order]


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
