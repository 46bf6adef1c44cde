"""Feeds a stream with a signal in random chunks."""

import numpy as np


def streamed(rng, stream, x, axis=-1, cuts=9):
    """The results, joined. Some chunks are empty, and some are one sample."""
    places = rng.integers(x.shape[axis] + 1, size=cuts)
    places = np.sort(np.concatenate([[0], places, places[:1], places[:2] + 1]))
    parts = [stream(chunk) for chunk in np.split(x, places, axis)]
    return np.concatenate([*parts, stream.flush()], axis)
