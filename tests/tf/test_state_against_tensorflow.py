"""Random histories of a tensor list, a table or a variable. Each step ends as in TensorFlow, or fails as there."""

from collections import Counter
from functools import partial
from random import Random

import ml_dtypes
import numpy as np
import pytest
from xdsl.dialects.builtin import ArrayAttr

from passwright import formats
from passwright.dialects import PasswrightError, build_module, tensor, tf
from passwright.dialects.core.types import view
from passwright.dialects.tf.ops import OPS
from passwright.dialects.tf.types import VariantType
from passwright.passes import RuleSet
from passwright.passes.engine.session import Session
from passwright.passes.tf.lowering import lists
from passwright.proptest.draw import values
from passwright.proptest.judge.sides import Side
from passwright.proptest.model_runs import differences
from passwright.proptest.tf.generators.operands import typed
from sweeps.tf import UNSWEPT

pytestmark = pytest.mark.tensorflow
HISTORIES, STEPS = 100, 8
NUMBERS = ["f4", "f8", "f2", ml_dtypes.bfloat16, "i4", "i8", "i1", "u1", "u8", "c8"]
SHAPES = [(), (2,), (3,), (3, 2), (2, 2, 3), (0,), (2, 0)]
FIELDS = [b"a", b"b", b"c d", b"\xff", b"7", b"+8", b" 9", b"-1", b"0x10", b"2.5", b"3000000000", b""]


def int32(numbers):
    return np.array(numbers, np.int32)


class History(Random):
    """`start` opens the state, and `step` draws (name, operands, attributes, result types) of an op on it."""

    def __init__(self, seed, folder):
        super().__init__(seed)
        self.rng, self.folder = np.random.default_rng(seed), folder
        self.done = []

    def rarely(self, odd, usual):
        return odd if self.random() < 0.1 else usual

    def exactly(self, shape, dtype):
        return values.sample(shape, dtype, self.choice(("whole", "whole", "mixed")), self.rng)

    def array(self, shape, dtype):
        return self.exactly(self.rarely(self.choice(SHAPES), shape), dtype)

    def indices(self, shape, size, dtype=np.int32):
        return self.rng.integers(*self.rarely((-1, size + 2), (0, max(size, 1))), shape).astype(dtype)

    def observe(self, name, results):
        return results


class Lists(History):
    def hint(self):
        shape = self.rarely(self.choice(SHAPES), self.shape) if self.done else self.shape
        return int32(self.choice([-1, shape, [self.choice((size, -1)) for size in shape]]))

    def start(self):
        self.dtype, self.shape = np.dtype(self.choice([*NUMBERS, "?", object])), self.choice(SHAPES)
        self.list = tensor((), VariantType(ArrayAttr([typed(None, self.dtype).attribute])))
        name, *operands = self.choice([
            ("EmptyTensorList", self.hint(), int32(self.choice((-1, -1, 2, 0)))),
            ("TensorListReserve", self.hint(), int32(self.choice((3, 3, 1, 0, -1)))),
            ("TensorListFromTensor", self.exactly((3, *self.shape), self.dtype), self.hint()),
        ])  # fmt: skip
        return name, operands, {}, [self.list]

    def step(self):
        item, count = self.array(self.shape, self.dtype), self.randrange(4)
        rows, found = self.exactly((count, *self.shape), self.dtype), [typed(None, self.dtype)]
        # TensorFlow fills a gap that a scatter leaves with float32, and aborts on reading that as another type.
        places = int32(self.sample(range(count), count))
        # Nor does it check the shape of what is scattered, or the indices of a gather.
        picked = int32(self.choices(range(self.length), k=count * bool(self.length)))
        grows = {"resize_if_index_out_of_bounds": self.random() < 0.5}
        return self.choice([
            ("TensorListPushBack", [item], {}, [self.list]),
            ("TensorListSetItem", [self.indices((), 4), item], grows, [self.list]),
            ("TensorListScatterIntoExistingList", [rows, places], {}, [self.list]),
            ("TensorListGetItem", [self.indices((), 3), self.hint()], {}, found),
            ("TensorListGather", [picked, self.hint()], {}, found),
            ("TensorListStack", [self.hint()], {"num_elements": self.choice((-1, -1, 3))}, found),
            ("TensorListLength", [], {}, [typed((), "i4")]),
        ])  # fmt: skip

    def observe(self, name, results):
        if not name.endswith(("Gather", "GetItem", "Stack")):
            self.length = int(results[0])
        return results


class Tables(History):
    def start(self):
        self.key, self.value = map(np.dtype, self.choice(
            [("i8", "i8"), ("i8", "f4"), ("i8", object), (object, "i8"), (object, "i4"), (object, "f4"),
             (object, "f8"), (object, "?"), (object, object), ("i4", "i4"), ("i4", "f8")]
        ))  # fmt: skip
        self.name = self.choice(
            [
                "HashTable",
                "HashTableV2",
                "AnonymousHashTable",
                "MutableHashTable",
                "MutableHashTableV2",
                "AnonymousMutableHashTable",
                "MutableHashTableOfTensorsV2",
                "MutableDenseHashTableV2",
            ]
        )
        attributes = {"key_dtype": typed((), self.key).element, "value_dtype": typed((), self.value).element}
        self.shape, reserved = (), []
        if "Tensors" in self.name or ("Dense" in self.name and self.random() < 0.5):
            self.shape = (2,)
            attributes["value_shape"] = tf.ShapeAttr(self.shape)
        if "Dense" in self.name:
            options = (b"", b"b", b"x") if self.key.kind == "O" else (0, -3, 99)
            reserved = [np.array(self.choice(options), self.key) for _ in range(2)]
            attributes["initial_num_buckets"] = 4
        return self.name, reserved, attributes, [view(tf.resource())]

    def file(self):
        columns = self.choice((1, 2, 3))
        pools = [self.choice([FIELDS[:4], FIELDS[4:8], FIELDS]) for _ in range(columns)]
        delimiter, count = self.choice(("\t", ",")), self.choice((1, 2, 3))
        lines = [
            delimiter.encode().join(row) or b"z" for row in zip(*(self.sample(pool, count) for pool in pools))
        ]
        path = self.folder / f"{self.getrandbits(40)}.txt"
        path.write_bytes(self.choice((b"\n", b"\r\n")).join(lines) + self.choice((b"", b"\n")))
        attributes = {
            "key_index": self.choice((-2, 0, 1) if self.key.kind == "O" else (-1, 0, 1, -2)),
            "value_index": self.choice((-1, -2, 0, 1, 2)),
            "vocab_size": self.choice((-1, -1, 1, 2, 3)),
            "delimiter": delimiter,
            "offset": self.choice((0, 5)),
        }
        return [np.array(path.name.encode(), object)], attributes

    def step(self):
        shape, v2 = self.choice(SHAPES), self.choice(("", "V2"))
        keys, pairs = self.array(shape, self.key), self.array(shape + self.shape, self.value)
        default = self.choice([self.array(self.shape, self.value), pairs])
        find = (f"LookupTableFind{v2}", [keys, default], {}, [typed(None, self.value)])
        steps = [find, find, (f"LookupTableSize{v2}", [], {}, [typed((), "i8")])]
        if "Dense" not in self.name:  # its buckets are the table's own affair
            steps.append((f"LookupTableExport{v2}", [], {}, [typed(None, self.key), typed(None, self.value)]))
            steps.append((f"LookupTableImport{v2}", [keys, pairs], {}, []))
        if "Mutable" in self.name:
            steps += [(f"LookupTableInsert{v2}", [keys, pairs], {}, [])] * 2
            steps.append(("LookupTableRemoveV2", [keys], {}, []))
        else:
            steps.append((f"InitializeTable{v2}", [keys, pairs], {}, []))
            # For a table that is set already we do not open the file, and TensorFlow looks at its first line.
            steps += [(f"InitializeTableFromTextFile{v2}", *self.file(), [])] * 6 * (len(self.done) == 1)
        return self.choice(steps)

    def observe(self, name, results):
        if "Export" not in name:
            return results
        return [x[np.argsort(results[0])] for x in results]


class Variables(History):
    def start(self):
        self.dtype, self.shape = np.dtype(self.choice([*NUMBERS, "?", object])), self.choice(SHAPES)
        return "VarHandleOp", [], {}, [view(tf.resource(typed(None, self.dtype).attribute))]

    def gather(self):
        batch = self.randrange(max(len(self.shape), 1))
        shape = self.shape[:batch] + self.choice(SHAPES[:4])
        indices = self.indices(shape, (*self.shape, 0)[batch], self.choice(("i4", "i8")))
        return "ResourceGather", [indices], {"batch_dims": batch}, [typed(None, self.dtype)]

    def scatter(self, how):
        outer, dtype = self.choice(SHAPES[:4] + SHAPES[5:6]), self.choice(("i4", "i8"))
        if self.random() < 0.5:
            updates = (self.exactly if outer in ((), (0,)) else self.array)(
                self.choice([outer + self.shape[1:], ()]), self.dtype
            )
            return f"ResourceScatter{how}", [self.indices(outer, self.shape[0], dtype), updates], {}, []
        depth = self.randint(1, len(self.shape))
        indices = np.stack([self.indices(outer, size, dtype) for size in self.shape[:depth]], -1)
        if not outer:  # of a longer vector, TensorFlow reads only the first
            indices, outer, depth = self.indices(1, self.shape[0], dtype), (1,), 1
        policy = {"bad_indices_policy": self.choice(("", "IGNORE", "ERROR"))}
        return (
            f"ResourceScatterNd{how}",
            [indices, self.array(outer + self.shape[depth:], self.dtype)],
            policy,
            [],
        )

    def assign_slice(self):
        count = self.randint(0, len(self.shape) + 1)
        begin, end = (int32([self.randint(-3, 3) for _ in range(count)]) for _ in range(2))
        steps = int32([self.choice((1, 1, -1, 2)) for _ in range(count)])
        masks = {name: self.getrandbits(count) * self.getrandbits(1) for name in tf.StridedSlice.defaults}
        try:
            slicing = partial(tf.StridedSlice, np.zeros(self.shape), begin, end, steps, **masks)
            module = build_module([], lambda: slicing(result=typed(None, "f8")), tf.VOCABULARY)
            shape = Side(module).ask("tensorflow", [])[0].shape
        except PasswrightError:
            shape = ()
        fitting = self.choice([shape, shape, shape[1:], (1, *shape)])
        update = (self.exactly if 0 in shape else self.array)(fitting, self.dtype)
        return "ResourceStridedSliceAssign", [begin, end, steps, update], masks, []

    def step(self):
        assigned = [operands[0] for name, operands, *_ in self.done if name == "AssignVariableOp"]
        self.shape = assigned[-1].shape if assigned else self.shape
        value, found = self.array(self.shape, self.dtype), [typed(None, self.dtype)]
        assign = ("AssignVariableOp", [value], {"validate_shape": self.random() < 0.5}, [])
        if len(self.done) == 1 and self.random() < 0.9:
            return assign
        changes = ["Update", "Add", "Sub"][: 1 if self.dtype.kind in "bO" else 3]
        return self.choice([
            assign,
            *[("ReadVariableOp", [], {}, found)] * 4,
            ("VarIsInitializedOp", [], {}, [typed((), "?")]),
            ("VariableShape", [], {}, [typed(None, self.choice(("i4", "i8")))]),
            ("DestroyResourceOp", [], {"ignore_lookup_error": self.random() < 0.5}, []),
            *((f"Assign{how}VariableOp", [value], {}, []) for how in changes[1:]),
            *map(self.scatter, changes * 2 * (min(self.shape, default=0) > 0)),
            self.gather(),
            self.gather(),
            self.assign_slice(),
            self.assign_slice(),
        ])  # fmt: skip


def module_of(steps):
    """It returns the last step's results; or for one that changes a list or a variable, a look at that."""

    def body():
        state = []
        for name, operands, attributes, types in steps:
            results = OPS[name].many(*state, *operands, result=types, **attributes)
            if not state or (results and results[0].type == state[0].type):
                state, results = results, []
        if not results and "List" in name:
            return tf.TensorListLength(*state)
        if not results and name.startswith(("Resource", "Assign")):
            return tf.ReadVariableOp(*state)
        return results

    return build_module([], body, tf.VOCABULARY)


def outcome(run):
    try:
        return list(run())
    except PasswrightError as error:
        return error.message


def problems(history, counts):
    steps = history.done
    for _ in range(STEPS):
        step = history.step() if steps else history.start()
        side = Side(module_of([*steps, step]), assets=history.folder)
        theirs = outcome(partial(side.ask, "tensorflow", []))
        if isinstance(theirs, str) and "Could not find device" in theirs:
            return
        if isinstance(theirs, str) and "Expected key shape" in theirs:  # its dense table takes only a vector
            continue
        ours = outcome(lambda side=side: side.run([]).results)
        if isinstance(theirs, str) != isinstance(ours, str):
            yield f"{step[0]}: TensorFlow gives {theirs}, and we give {ours}\n{formats.to_text(side.module)}"
            return
        if not isinstance(theirs, str):
            found = differences(*(history.observe(step[0], x) for x in (ours, theirs)), 1e-6, 0)
            yield from (f"{step[0]}: {problem}\n{formats.to_text(side.module)}" for problem in found)
            steps.append(step)
            counts[step[0]] += 1
        if not steps:
            return


@pytest.mark.parametrize(
    ("kind", "word", "withheld"),
    [
        (Lists, "list", ()),
        (Lists, "list", RuleSet.of(lists)),
        (Tables, "table", ()),
        (Variables, "variable", ()),
    ],
    ids=["lists", "lists_on_the_host", "tables", "variables"],
)
def test_each_step_ends_as_in_tensorflow(kind, word, withheld, tmp_path):
    counts = Counter()
    with Session(withheld=frozenset(rule.function for rule in withheld)).active():
        for seed in range(HISTORIES):
            assert next(problems(kind(seed, tmp_path), counts), None) is None
    assert set(counts) == set(next(names for reason, names in UNSWEPT.items() if word in reason).split())
