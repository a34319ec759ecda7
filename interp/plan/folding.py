"""Works out a plan's constants once, and shares them with the program's other plans."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any

import numpy as np

from ...dialects.core.types import Array
from ..blame import blamed
from .steps import Loop, Slot, Step

_LARGEST_BY_CONTENT = 256


class Folder:
    """Plans for other input shapes need the same weights, transposed or dequantised in the same way."""

    def __init__(self) -> None:
        self._keys: dict[Any, int] = {}
        self._values: dict[int, Any] = {}
        self._next_key = count().__next__

    def _key(self, description: Any) -> int:
        return self._keys.setdefault(description, self._next_key())

    def leaf(self, array: Array) -> Slot:
        if array.nbytes <= _LARGEST_BY_CONTENT:
            key = self._key((array.tobytes(), array.shape, array.dtype))
        else:
            key = self._key((array.ctypes.data, array.strides, array.shape, array.dtype))
            # Weights in a file need not be aligned, and BLAS takes only those that are.
            array = self._values.setdefault(key, (array, np.require(array, requirements="A")))[1]
        self._values.setdefault(key, array)  # keeps the address, or the strings, from being reused
        is_number = array.ndim == 0 and array.dtype != object
        return Slot(array.shape, array.dtype, key=key, value=array[()] if is_number else array)

    def unique(self, value: Any) -> Slot:
        return Slot(None, None, key=self._next_key(), value=value)

    def name(self, step: Step, action: Any) -> None:
        """Give keys to the outputs of a step whose inputs all have them."""
        description = (action, *(slot.key for slot in step.inputs))
        for index, slot in enumerate(step.outputs):
            slot.key = self._key((index, description))

    def fill(self, steps: Sequence[Step | Loop], needed: Iterable[Slot]) -> None:
        """Give each `needed` slot its value, running only the steps that this takes."""
        wanted = [slot for slot in needed if slot.key is not None and slot.value is None]
        uses = Counter(wanted)
        to_run: list[Step] = []
        for step in reversed(steps):
            assert isinstance(step, Step)
            for slot in filter(uses.get, step.outputs):
                slot.value = self._values.get(slot.key or 0)
            if any(uses[slot] and slot.value is None for slot in step.outputs):
                to_run.append(step)
                uses.update(step.inputs)
        computed: set[Slot] = set()
        for step in reversed(to_run):
            with blamed(step.op):
                results = step.kernel(*(slot.value for slot in step.inputs))
            for slot, value in zip(step.outputs, [results] if len(step.outputs) == 1 else results):
                slot.value = value
            computed.update(step.outputs)
            uses.subtract(step.inputs)
            for slot in step.inputs:
                if not uses[slot] and slot in computed:
                    slot.value = None
        self._values.update((slot.key or 0, slot.value) for slot in wanted)
