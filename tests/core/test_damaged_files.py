"""Kinds of damage that `benchmarks/fuzz_files.py` has found."""

import os
import signal

import pytest

from passwright import formats
from passwright.dialects import PasswrightError
from passwright.formats.stablehlo import apart

HLO = "HloModule m\nENTRY e {\n  x = f32[2] parameter(0)\n  ROOT y = f32[2] negate(x)\n}"


@pytest.mark.parametrize("regions", ["({})", "({^a: ^b:})", "({^a:}, {^a:})", ""])
def test_a_module_without_its_one_block_is_refused(regions):
    with pytest.raises(PasswrightError, match="one region of one block"):
        formats.parse(f'"builtin.module"() {regions} : () -> ()')


@pytest.mark.slow
def test_a_crash_of_jaxlib_is_an_error_and_the_next_file_opens():
    formats.hlo.parse(HLO)
    os.kill(apart._READERS[os.getpid()].pid, signal.SIGSEGV)
    with pytest.raises(PasswrightError, match=r"m\.hlo: cannot read this HLO: jaxlib crashed on it"):
        formats.hlo.parse(HLO, name="m.hlo")
    assert "stablehlo.negate" in formats.to_text(formats.hlo.parse(HLO))
