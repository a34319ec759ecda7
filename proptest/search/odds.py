"""Learns which options lead to a test, so that fewer draws go to what a pass declines or has been shown."""

from collections import defaultdict
from collections.abc import Sequence
from random import Random
from typing import Any

import numpy as np

from ..draw.choices import VARIANT, Key, Picker
from . import tuning

_NAMES = (int, str, float, type(None), np.dtype)
"""Such an option has one record, however often it is listed."""
Made = list[list[float]]
"""For each choice of one draw, its option's record: the tests that it was in, and how many chance would give."""


class Odds:
    def __init__(self) -> None:
        self._records = defaultdict[Key, dict[Any, list[float]]](
            lambda: defaultdict(lambda: [tuning.PRIOR] * 2)
        )
        self._rates = {is_new: [1.0, 2.0] for is_new in (False, True)}

    def picker(self, source: Random, made: Made, is_guided: bool) -> Picker:
        random, plainness, records = source.random, source.choice(tuning.PLAINNESS), self._records

        def pick(key: Key, options: Sequence[Any]) -> int:
            plain = plainness if key.label in ("attribute", "rank") else 0
            if (count := len(options)) > tuning.MOST_LEARNED or key.label == VARIANT:
                return 0 if random() < plain else int(random() * count)
            own, thoughts = records[key], tuning.MOST_SECOND_THOUGHTS * is_guided
            leniency = tuning.LENIENCY.get(key.label, 1)
            while True:
                option = options[index := 0 if plain and random() < plain else int(random() * count)]
                tests, expected = record = own[option if isinstance(option, _NAMES) else (index, count)]
                thoughts -= 1
                if thoughts < 0 or random() < (leniency * tests / expected) ** tuning.CHOOSINESS:
                    made.append(record)
                    return index

        return pick

    def learn(self, made: Made, is_new: bool, gain: float) -> None:
        """A variation is likelier to be tested than a new program, whatever it chose anew."""
        rate = self._rates[is_new]
        expected = rate[0] / rate[1]
        for record in made:
            record[0] += gain
            record[1] += expected
        rate[:] = rate[0] * tuning.MEMORY + gain, rate[1] * tuning.MEMORY + 1
