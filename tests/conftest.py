import gc
import os

import pytest

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"  # or TensorFlow's results would depend on the CPU
os.environ["ORT_USE_MLAS_Q4_GEMM_MOE"] = (
    "0"  # with AVX-512, onnxruntime would round the weights of QMoE again
)
os.environ.setdefault("JAX_PLATFORMS", "cpu")


@pytest.fixture(autouse=True)
def reproducers_stay_in_the_test_folder(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("PASSWRIGHT_REPRODUCERS", str(tmp_path_factory.getbasetemp() / "reproducers"))


def pytest_collection_finish():
    # The oracles' imports leave a great many objects, which every full collection would visit again.
    gc.freeze()
    gc.set_threshold(50_000)
