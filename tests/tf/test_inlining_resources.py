"""`inline` does not copy an op that owns a resource, even one that passwright does not know."""

import pytest

from passwright import formats, passes


@pytest.mark.parametrize(("name", "is_kept"), [("", True), ("queue", False)])
def test_a_function_with_an_unnamed_resource_stays(name, is_kept):
    module = formats.parse(f"""
      func.func private @open() {{
        %0 = "tf.FIFOQueueV2"() {{shared_name = "{name}"}} : () -> tensor<!tf_type.resource>
        return
      }}
      func.func @main() {{
        func.call @open() : () -> ()
        return
      }}""")
    passes.run_pipeline(module, "inline")
    assert ("@open" in formats.to_text(module)) == is_kept
