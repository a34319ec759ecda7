"""Models for the viewer's tests, and the data in a page."""

import json
import re

from passwright import formats
from passwright.dialects import stablehlo as hlo
from passwright.passes import rule
from passwright.passes.engine.pipeline import passes_of
from passwright.proptest.view.page import page

T = "tensor<4x4xf32>"
SMALL = f"""
func.func @main(%x: {T}, %y: {T}) -> {T} {{
  %one = stablehlo.constant dense<1.0> : {T}
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %0 = stablehlo.transpose %x, dims = [1, 0] : ({T}) -> {T}
  %1 = stablehlo.transpose %0, dims = [1, 0] : ({T}) -> {T}
  %2 = stablehlo.multiply %1, %one : {T}
  %3 = stablehlo.subtract %2, %y : {T}
  %4 = stablehlo.subtract %2, %y : {T}
  %dead = stablehlo.sine %4 : {T}
  %5 = call @helper(%3) : ({T}) -> {T}
  %6 = stablehlo.reduce(%4 init: %zero) applies stablehlo.add across dimensions = [] : ({T}, tensor<f32>) -> {T}
  %7 = stablehlo.floor %6 : {T}
  %8 = stablehlo.atan2 %5, %7 : {T}
  return %8 : {T}
}}
func.func private @helper(%x: {T}) -> {T} {{
  %two = stablehlo.constant dense<2.0> : {T}
  %0 = stablehlo.power %x, %two : {T}
  return %0 : {T}
}}"""


@rule(hlo.floor)
def floor_to_ceil(x):
    return hlo.ceil(x)


def deep(layers):
    """As exporters write a transformer: all weights first, a residual stream, and one mask for every layer."""
    lines = [f"%w{n} = stablehlo.constant dense<{n}.5> : {T}" for n in range(layers)]
    for n in range(layers):
        lines += [
            f"%a{n} = stablehlo.multiply %x{n}, %w{n} : {T}",
            f"%b{n} = stablehlo.tanh %a{n} : {T}",
            f"%c{n} = stablehlo.{'tanh' if n % 10 == 0 else 'abs'} %a{n} : {T}",
            f"%d{n} = stablehlo.maximum %b{n}, %mask : {T}",
            f"%e{n} = stablehlo.divide %d{n}, %c{n} : {T}",
            f'%x{n + 1} = stablehlo.add %x{n}, %e{n} : {T} loc("layer{n}/residual")',
        ]
    body = "\n".join([*lines, f"return %x{layers} : {T}"])
    return f"func.func @main(%x0: {T}, %mask: {T}) -> {T} {{\n{body}\n}}"


def page_of(text, pipeline="", case=None):
    return page(formats.parse(text, allow_unregistered=True), passes_of(pipeline), "model", case)


def data_of(page):
    return json.loads(re.search(r'id="data">(.*?)</script>', page, re.S)[1])
