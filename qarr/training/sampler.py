"""The batch order. It is a pure function of the lengths and the seed, so a resumed run is exact."""

import random
from collections.abc import Iterator, Sequence
from itertools import batched

_BATCHES_PER_BUCKET = 32
_LENGTH_JITTER = 0.1  # Without it, 16 examples would form the same four batches in every epoch.


def sample_batches(lengths: Sequence[int], batch_size: int, seed: int) -> Iterator[tuple[int, ...]]:
    """Yield batches of indexes indefinitely. Each epoch has every index once, with similar lengths batched together."""
    rng = random.Random(seed)
    while True:
        for bucket in batched(rng.sample(range(len(lengths)), len(lengths)), batch_size * _BATCHES_PER_BUCKET):
            indexes = sorted(bucket, key=lambda index: lengths[index] * rng.uniform(1, 1 + _LENGTH_JITTER))
            batches = list(batched(indexes, batch_size))
            rng.shuffle(batches)
            yield from batches
