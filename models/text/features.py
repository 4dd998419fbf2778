"""From texts to weighted counts of n-grams. They are hashed, so no vocabulary is kept."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction import FeatureHasher
from sklearn.preprocessing import normalize

from .config import Features

# The hash table of one kind of n-gram.
BUCKETS = 1 << 20
_TOKEN = re.compile(r"\w+|[?!$€£%]")
# A kind of n-gram: words, characters or pairs, and its length or distance.
Kind = tuple[str, int]


def _words(size: int, text: str) -> Iterator[str]:
    # The marks at both ends tell how a text begins and ends.
    tokens = _TOKEN.findall(text) if size == 1 else ["^", *_TOKEN.findall(text), "^"]
    return (" ".join(tokens[i : i + size]) for i in range(len(tokens) - size + 1))


def _characters(size: int, text: str) -> Iterator[str]:
    text = f" {' '.join(_TOKEN.findall(text))} "
    return (text[i : i + size] for i in range(len(text) - size + 1))


def _pairs(reach: int, text: str) -> Iterator[str]:
    tokens = _TOKEN.findall(text)
    pairs = ((a, b) for i, a in enumerate(tokens) for b in tokens[i + 1 : i + 1 + reach])
    return (" ".join(sorted(pair)) for pair in pairs)


_GRAMS = {"words": _words, "characters": _characters, "pairs": _pairs}


def kinds_of(features: Features) -> list[Kind]:
    """Of characters, the three longest sizes: shorter ones add much work and little else."""
    sizes = range(max(2, features.characters - 2), features.characters + 1)
    return [
        *(("words", size) for size in range(1, features.words + 1)),
        *([("pairs", features.pairs)] if features.pairs else []),
        *(("characters", size) for size in sizes),
    ]


def count(texts: NDArray[np.bytes_], kind: Kind) -> Any:
    grams = partial(_GRAMS[kind[0]], kind[1])
    hasher = FeatureHasher(BUCKETS, input_type="string", alternate_sign=False, dtype=np.float32)
    return hasher.transform(grams(text.decode(errors="ignore")) for text in texts)


def counts_of(features: Features, count_of: Callable[[Kind], Any]) -> Any:
    counts = sparse.hstack([count_of(kind) for kind in kinds_of(features)], format="csr")
    if features.sublinear:
        counts.data = 1 + np.log(counts.data)
    return counts


def only(counts: Any, columns: NDArray[Any]) -> Any:
    """`counts[:, columns]`, for sorted columns, without a pass over all the buckets."""
    positions = np.minimum(np.searchsorted(columns, counts.indices), len(columns) - 1)
    is_kept = columns[positions] == counts.indices
    starts = np.concatenate([[0], np.cumsum(is_kept)])[counts.indptr]
    kept = counts.data[is_kept], positions[is_kept], starts
    return sparse.csr_matrix(kept, shape=(counts.shape[0], len(columns)))


def rarity(counts: Any, features: Features) -> NDArray[np.float32]:
    """The inverse document frequency of each column; 0 for one that is too rare to count."""
    rows = np.bincount(counts.indices, minlength=counts.shape[1])
    idf = (1 + np.log((1 + counts.shape[0]) / (1 + rows))) ** features.idf_power
    return np.where(rows >= features.min_count, idf, 0).astype(np.float32)


def weighted(counts: Any, idf: NDArray[Any], columns: NDArray[Any], features: Features) -> Any:
    """Words and characters are scaled apart, or the many characters would drown the words."""
    word_kinds = sum(name != "characters" for name, _ in kinds_of(features))
    split = int(np.searchsorted(columns, word_kinds * BUCKETS))
    values = counts.multiply(idf).tocsr()
    values.eliminate_zeros()
    parts = [(values[:, :split], 1.0), (values[:, split:], features.character_weight)]
    scaled = [normalize(part) * weight for part, weight in parts if part.shape[1]]
    return normalize(sparse.hstack(scaled, format="csr"))
