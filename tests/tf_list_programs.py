"""Programs on tensor lists, from three rows `%x` and an index `%i` to `%r`."""

LIST, INT, ANY = "tensor<!tf_type.variant<tensor<*xf32>>>", "tensor<i32>", "tensor<*xf32>"
X, SHAPE, PAIR = "tensor<3x2xf32>", "tensor<1xi32>", "tensor<2xi32>"
_CONSTANTS = {
    "zero": (0, INT), "one": (1, INT), "three": (3, INT), "any": (-1, INT),
    "some": ([-1], SHAPE), "two": ([2], SHAPE), "four": ([4], SHAPE), "places": ([2, 0], PAIR),
}  # fmt: skip
_TYPES = {name: type for name, (_, type) in _CONSTANTS.items()} | dict.fromkeys("ijkn", INT) | {"x": X}
_TYPES |= dict.fromkeys(("a", "b", "c", "d", "e", "rows"), LIST) | {"go": "tensor<i1>"}


def ops(text):
    """From lines such as `b = SetItem a i v`. A value's name gives its type."""
    lines = []
    for line in text.split(";"):
        result, _, name, *operands = line.split()
        name = name if name in ("AddV2", "Less", "Cast") else f"TensorList{name}"
        values, types = (", ".join(each) for each in zip(*((f"%{x}", _TYPES.get(x, ANY)) for x in operands)))
        lines.append(f'%{result} = "tf.{name}"({values}) : ({types}) -> {_TYPES.get(result, ANY)}')
    return "\n".join(lines)


_HEAD = "\n".join(
    f'%{name} = "tf.Const"() {{value = dense<{value}> : {type}}} : () -> {type}'
    for name, (value, type) in _CONSTANTS.items()
)


def program(*lines, functions=""):
    return f"""{functions}
    func.func @main(%x: {X}, %i: {INT}) -> {ANY} {{
      {_HEAD}
      {ops("rows = FromTensor x two")}
      {chr(10).join(lines)}
      return %r : {ANY}
    }}"""


def loop(shape, step, end="r = Stack d any", as_region=True):
    """`step` makes the list `c` from `b`, for each `j` below `i`. The list starts as `a`, and ends as `d`."""
    start, test, step = (
        ops(f"a = Reserve {shape} three"),
        ops("go = Less j i"),
        ops(f"{step}; k = AddV2 j one"),
    )
    if as_region:
        head = f"^bb0(%j: {INT}, %b: {LIST}):"
        line = f"""%last, %d = "tf.WhileRegion"(%zero, %a) (
          {{ {head} {test}\n "tf.Yield"(%go) : (tensor<i1>) -> () }},
          {{ {head} {step}\n "tf.Yield"(%k, %c) : ({INT}, {LIST}) -> () }}) {{is_stateless = true}} : ({INT}, {LIST}) -> ({INT}, {LIST})"""
        return program(start, line, ops(end))
    head, types = f"(%j: {INT}, %b: {LIST}, %rows: {LIST}, %i: {INT})", f"{INT}, {LIST}, {LIST}, {INT}"
    functions = f"""func.func private @test{head} -> tensor<i1> {{ {test}\n return %go : tensor<i1> }}
      func.func private @step{head} -> ({types}) {{ {_HEAD}\n {step}\n return %k, %c, %rows, %i : {types} }}"""
    line = f"""%last, %d, %same, %limit = "tf.While"(%zero, %a, %rows, %i)
      {{cond = @test, body = @step, is_stateless = true}} : ({types}) -> ({types})"""
    return program(start, line, ops(end), functions=functions)


DOUBLE = "v = GetItem rows j any; w = AddV2 v v; c = SetItem b j w"
_FIRST = "v = GetItem rows zero any; a = Reserve any three; b = SetItem a one v"
STACKED = {
    "get": program(ops("r = GetItem rows i any")),
    "set": program(ops("v = GetItem rows one any; a = SetItem rows i v; r = Stack a two")),
    "shape from an item": program(ops(f"{_FIRST}; r = GetItem b i any")),
    "shape from the stack": program(ops("a = Reserve some three; r = Stack a four")),
    "length": program(ops(f"{_FIRST}; n = Length b; r = Cast n")),
    "scatter": program(ops("v = Gather rows places any; a = Reserve some three; b = ScatterIntoExistingList a v places; r = Stack b any")),
    "region": loop("some", DOUBLE),
    "functions": loop("any", DOUBLE, as_region=False),
    "sum": loop("two", "u = GetItem b zero two; v = GetItem rows j any; w = AddV2 u v; c = SetItem b zero w"),
    "read after a loop": loop("any", DOUBLE, "r = GetItem d one any"),
    "gather after a loop": loop("some", DOUBLE, "r = Gather d places any"),
}  # fmt: skip
ON_THE_HOST = {
    "ragged": program(ops(f"{_FIRST}; c = SetItem b zero x; r = GetItem c i any")),
    "an item is replaced": program(ops(f"{_FIRST}; c = SetItem b one x; r = Stack c any")),
    "an unset item has another shape": program(ops(f"{_FIRST}; r = GetItem b i four")),
    "only unset items are gathered": program(ops(f"{_FIRST}; c = PushBack b x; r = Gather c places four")),
    "a constant index is out of range": program(ops("r = GetItem rows three any")),
    "the length is an input": program(ops("a = Reserve two i; r = Stack a two")),
    "push in a loop": loop("two", "v = GetItem rows j any; c = PushBack b v"),
    "ragged in a loop": loop("any", "v = GetItem rows j any; e = SetItem b zero x; c = SetItem e one v", "r = GetItem d one any"),
    "push after a loop": loop("any", DOUBLE, "e = PushBack d x; r = GetItem e one four"),
}  # fmt: skip
