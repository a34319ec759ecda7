"""Programs on `%x: tensor<?x?xf32>`, by the op that they are about, each with what NumPy says that it gives."""

import numpy as np

from .support import function

_NAMES = {
    "$M": "tensor<?x?xf32>",
    "$V": "tensor<?xf32>",
    "$E": "tensor<?xindex>",
    "$P": "tensor<2xindex>",
    "$S": "!shape.shape",
    "$Z": "!shape.size",
}
_START = """
%c0 = arith.constant 0 : index
%c1 = arith.constant 1 : index
%c2 = arith.constant 2 : index
%half = arith.constant 0.5 : f32
%m = tensor.dim %x, %c0 : $M
%n = tensor.dim %x, %c1 : $M
%s = shape.shape_of %x : $M -> $P
%first = tensor.extract %x[%c0, %c0] : $M
%flag = arith.cmpf ogt, %first, %half : f32
%flat = tensor.collapse_shape %x [[0, 1]] : $M into $V
"""
PROGRAMS = {}


def program(ops, results, body, expected):
    text = function("%x: $M", _START + body.replace(";", "\n"), results.split(", "))
    for short, name in _NAMES.items():
        text = text.replace(short, name)
    PROGRAMS["+".join(ops.split())] = text, expected


def replaced(x, where, part):
    x = x.copy()
    x[where] = part
    return x


program("tensor.dim", "index", "%r = arith.shli %m, %n : index", lambda x: x.shape[0] << x.shape[1])
program(
    "tensor.rank tensor.cast",
    "index",
    "%u = tensor.cast %x : $M to tensor<*xf32>; %r = tensor.rank %u : tensor<*xf32>",
    np.ndim,
)
program("tensor.cast", "tensor<*xf32>", "%r = tensor.cast %x : $M to tensor<*xf32>", lambda x: x)
program("tensor.collapse_shape", "$V", "%r = arith.negf %flat : $V", lambda x: -x.ravel())
program(
    "tensor.bitcast",
    "tensor<?x?xi32>",
    "%r = tensor.bitcast %x : $M to tensor<?x?xi32>",
    lambda x: x.view("i4"),
)
program("tensor.extract", "f32", "%r = tensor.extract %x[%c0, %c1] : $M", lambda x: x[0, 1])
program(
    "tensor.insert",
    "$M",
    "%r = tensor.insert %half into %x[%c0, %c1] : $M",
    lambda x: replaced(x, (0, 1), 0.5),
)
program("tensor.splat", "$M", "%r = tensor.splat %first[%n, %m] : $M", lambda x: np.full(x.T.shape, x[0, 0]))
program(
    "tensor.from_elements",
    "tensor<2x2xindex>",
    "%r = tensor.from_elements %m, %n, %c0, %c1 : tensor<2x2xindex>",
    lambda x: [x.shape, [0, 1]],
)
program(
    "tensor.empty",
    "$P",
    "%e = tensor.empty(%n, %m) : $M; %r = shape.shape_of %e : $M -> $P",
    lambda x: x.T.shape,
)
program(
    "tensor.concat",
    "$M",
    "%y = math.absf %x : $M; %r = tensor.concat dim(1) %x, %y : ($M, $M) -> $M",
    lambda x: np.hstack([x, abs(x)]),
)
program(
    "tensor.reshape",
    "$M",
    "%t = tensor.from_elements %n, %m : $P; %r = tensor.reshape %x(%t) : ($M, $P) -> $M",
    lambda x: x.reshape(x.T.shape),
)
program(
    "tensor.expand_shape",
    "tensor<?x1x?xf32>",
    "%r = tensor.expand_shape %flat [[0, 1, 2]] output_shape [%n, 1, %m] : $V into tensor<?x1x?xf32>",
    lambda x: x.reshape(x.shape[1], 1, -1),
)
program(
    "tensor.expand_shape tensor.collapse_shape",
    "tensor<1x1xindex>",
    """%t = tensor.from_elements %n : tensor<1xindex>
    %u = tensor.collapse_shape %t [] : tensor<1xindex> into tensor<index>
    %r = tensor.expand_shape %u [] output_shape [1, 1] : tensor<index> into tensor<1x1xindex>""",
    lambda x: [x.shape[1:]],
)
program(
    "tensor.extract_slice",
    "$V",
    "%k = arith.divui %n, %c2 : index; %r = tensor.extract_slice %x[0, %c1] [1, %k] [1, 2] : $M to $V",
    lambda x: x[0, 1::2],
)
program(
    "tensor.insert_slice",
    "$M",
    """%k = arith.divui %n, %c2 : index; %p = tensor.splat %half[%k] : $V
    %r = tensor.insert_slice %p into %x[0, %c1] [1, %k] [1, 2] : $V into $M""",
    lambda x: replaced(x, np.s_[0, 1::2], 0.5),
)
program(
    "tensor.pad",
    "$M",
    "%r = tensor.pad %x low[%n, 0] high[1, %c2] { ^bb(%i: index, %j: index): tensor.yield %half : f32 } : $M to $M",
    lambda x: np.pad(x, [(x.shape[1], 1), (0, 2)], constant_values=0.5),
)
program(
    "tensor.pad shape.shape_of",
    "tensor<5xindex>",
    "%r = tensor.pad %s low[%c1] high[2] { ^bb(%i: index): tensor.yield %i : index } : $P to tensor<5xindex>",
    lambda x: [0, *x.shape, 3, 4],
)
program(
    "tensor.generate",
    "$M",
    """%r = tensor.generate %n, %m { ^bb(%i: index, %j: index):
      %e = tensor.extract %x[%j, %i] : $M; tensor.yield %e : f32 } : $M""",
    np.transpose,
)
program(
    "arith.select arith.cmpf",
    "$M",
    """%h = tensor.splat %half[%m, %n] : $M; %p = arith.cmpf olt, %x, %h fastmath<nnan> : $M
    %y = arith.select %p, %h, %x : tensor<?x?xi1>, $M; %r = arith.select %flag, %h, %y : $M""",
    lambda x: np.where((x < 0.5) | (x[0, 0] > 0.5), 0.5, x),
)
program(
    "arith.index_cast arith.constant",
    "$M",
    """%i = arith.index_cast %s : $P to tensor<2xi32>; %k = arith.constant dense<3.0> : tensor<f32>
    %b = stablehlo.dynamic_broadcast_in_dim %k, %i, dims = [] : (tensor<f32>, tensor<2xi32>) -> $M
    %y = math.absf %b : $M; %r = stablehlo.multiply %x, %y : $M""",
    lambda x: 3 * x,
)
program(
    "builtin.unrealized_conversion_cast",
    "tensor<*xf32>",
    "%r = builtin.unrealized_conversion_cast %x : $M to tensor<*xf32>",
    lambda x: x,
)

program(
    "scf.if",
    "$V",
    """%r = scf.if %flag -> $V { %y = stablehlo.add %flat, %flat : $V; scf.yield %y : $V }
    else { %y = stablehlo.concatenate %flat, %flat, dim = 0 : ($V, $V) -> $V; scf.yield %y : $V }
    scf.if %flag { %z = arith.addi %m, %n : index }""",
    lambda x: 2 * x.ravel() if x[0, 0] > 0.5 else np.tile(x.ravel(), 2),
)
program(
    "scf.if tensor.cast",
    "$M",
    """%p = arith.cmpi eq, %m, %c1 : index; %q = arith.andi %p, %flag : i1
    %r = scf.if %q -> ($M) {
      %t = tensor.cast %x : $M to tensor<1x?xf32>; %u = stablehlo.negate %t : tensor<1x?xf32>
      %y = tensor.cast %u : tensor<1x?xf32> to $M; scf.yield %y : $M
    } else { scf.yield %x : $M }""",
    lambda x: -x if len(x) == 1 and x[0, 0] > 0.5 else x,
)
program(
    "scf.for",
    "$V, $M",
    """%r:2 = scf.for %i = %c0 to %n step %c2 iter_args(%v = %flat, %a = %x) -> ($V, $M) {
      %p = tensor.extract_slice %flat[0] [%i] [1] : $V to $V
      %w = stablehlo.concatenate %v, %p, dim = 0 : ($V, $V) -> $V
      %b = stablehlo.add %a, %x : $M; scf.yield %w, %b : $V, $M }""",
    lambda x: (
        np.concatenate([x.ravel(), *(x.ravel()[:i] for i in range(0, x.shape[1], 2))]),
        x * (1 + (x.shape[1] + 1) // 2),
    ),
)
program(
    "scf.for arith.index_cast",
    "i8",
    """%low = arith.constant -128 : i8; %high = arith.constant 127 : i8; %by = arith.constant 100 : i8
    %k = arith.index_cast %n : index to i8
    %r = scf.for %i = %low to %high step %by iter_args(%a = %k) -> i8 : i8 {
      %b = arith.addi %a, %i : i8; scf.yield %b : i8 }""",
    lambda x: x.shape[1] - 128 - 28 + 72,
)
program(
    "scf.while",
    "$V",
    """%r = scf.while (%v = %flat) : ($V) -> $V {
      %k = tensor.dim %v, %c0 : $V; %most = arith.constant 20 : index
      %p = arith.cmpi slt, %k, %most : index; scf.condition(%p) %v : $V
    } do { ^bb(%v: $V): %w = tensor.concat dim(0) %v, %flat : ($V, $V) -> $V; scf.yield %w : $V }
    scf.while : () -> () { %no = arith.constant false; scf.condition(%no) } do { scf.yield }""",
    lambda x: np.tile(x.ravel(), -(-20 // x.size)),
)
program(
    "scf.index_switch",
    "index, index",
    """%i = arith.index_castui %flag : i1 to index
    %a = scf.index_switch %i -> index case 1 { scf.yield %m : index } default { scf.yield %n : index }
    %r:2 = scf.index_switch %m -> index, index
    case 2 { scf.yield %a, %c0 : index, index } case 1 { scf.yield %a, %c1 : index, index }
    default { scf.yield %a, %c2 : index, index }""",
    lambda x: (x.shape[int(x[0, 0] <= 0.5)], {2: 0, 1: 1}.get(len(x), 2)),
)
program(
    "scf.execute_region",
    "$M",
    "%r = scf.execute_region -> $M { %y = stablehlo.negate %x : $M; scf.yield %y : $M }",
    np.negative,
)

program("shape.shape_of", "$S", "%r = shape.shape_of %x : $M -> $S", np.shape)
program("shape.dim", "index", "%r = shape.dim %x, %c1 : $M, index -> index", lambda x: x.shape[1])
program("shape.rank", "index", "%r = shape.rank %s : $P -> index", np.ndim)
program("shape.num_elements", "index", "%r = shape.num_elements %s : $P -> index", np.size)
program("shape.any", "$E", "%r = shape.any %s, %s : $P, $P -> $E", np.shape)
program(
    "shape.broadcast shape.const_shape",
    "$E",
    "%t = shape.const_shape [5, 1, 1] : tensor<3xindex>; %r = shape.broadcast %s, %t : $P, tensor<3xindex> -> $E",
    lambda x: np.broadcast_shapes(x.shape, (5, 1, 1)),
)
program(
    "shape.get_extent shape.const_size shape.add shape.mul shape.index_to_size shape.size_to_index",
    "index",
    """%one = shape.const_size 1; %a = shape.get_extent %s, %one : $P, $Z -> $Z; %b = shape.index_to_size %m
    %c = shape.add %a, %one : $Z, $Z -> $Z; %d = shape.mul %c, %b : $Z, $Z -> $Z
    %r = shape.size_to_index %d : $Z""",
    lambda x: (x.shape[1] + 1) * len(x),
)
program(
    "shape.from_extents shape.from_extent_tensor shape.concat shape.to_extent_tensor",
    "$E",
    """%a = shape.from_extents %n, %c2 : index, index; %b = shape.from_extent_tensor %s : $P
    %c = shape.concat %a, %b : $S, $S -> $S; %r = shape.to_extent_tensor %c : $S -> $E""",
    lambda x: (x.shape[1], 2, *x.shape),
)
program(
    "shape.split_at",
    "$S, $E",
    """%t = shape.concat %s, %s : $P, $P -> $E; %i = arith.constant -1 : index
    %r:2 = "shape.split_at"(%t, %i) : ($E, index) -> ($S, $E)""",
    lambda x: ((*x.shape, len(x)), x.shape[1:]),
)
program(
    "shape.const_shape shape.shape_of",
    "$E, $E, index",
    """%one = tensor.from_elements %half : tensor<f32>; %a = shape.shape_of %one : tensor<f32> -> $E
    %b = shape.const_shape [] : tensor<0xindex>; %c = shape.broadcast %a, %b, %s : $E, tensor<0xindex>, $P -> $E
    %d = shape.num_elements %b : tensor<0xindex> -> index
    %r:3 = scf.execute_region -> ($E, $E, index) { scf.yield %a, %c, %d : $E, $E, index }""",
    lambda x: ((), x.shape, 1),
)
program(
    "shape.shape_eq",
    "i1",
    "%t = shape.const_shape [2, 3] : $S; %r = shape.shape_eq %s, %t : $P, $S",
    lambda x: x.shape == (2, 3),
)
program(
    "shape.is_broadcastable",
    "i1",
    "%t = shape.const_shape [2, 1] : $P; %r = shape.is_broadcastable %s, %t : $P, $P",
    lambda x: len(x) < 3,
)
program(
    "shape.assuming shape.assuming_all shape.cstr_broadcastable shape.cstr_eq shape.cstr_require shape.const_witness",
    "$M",
    """%row = tensor.extract_slice %x[0, 0] [1, %n] [1, 1] : $M to $V; %t = shape.shape_of %row : $V -> $E
    %a = shape.cstr_broadcastable %s, %t : $P, $E; %b = shape.cstr_eq %s, %s : $P, $P
    %p = arith.cmpf oeq, %first, %first : f32; %c = shape.cstr_require %p, "no NaN"
    %d = shape.const_witness true; %w = shape.assuming_all %a, %b, %c, %d
    shape.assuming %a { }
    %r = shape.assuming %w -> ($M) {
      %u = shape.broadcast %s, %t : $P, $E -> $P
      %y = stablehlo.dynamic_broadcast_in_dim %row, %u, dims = [1] : ($V, $P) -> $M
      %z = stablehlo.subtract %x, %y : $M; shape.assuming_yield %z : $M }""",
    lambda x: x - x[0],
)
