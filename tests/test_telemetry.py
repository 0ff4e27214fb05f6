"""No library that we call reports on its use. A stand-in plays ONNX Runtime, so none can here."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import tgg

SCRIPT = Path(tgg.__file__).parent / "export" / "predict.py"
SWITCHES = (
    "ORT_DISABLE_TELEMETRY",
    "HF_HUB_DISABLE_TELEMETRY",
    "DISABLE_TELEMETRY",
    "DO_NOT_TRACK",
)
STAND_IN = """
import os
print("switch", os.environ.get("ORT_DISABLE_TELEMETRY"))
def disable_telemetry_events():
    print("called")
"""


def printed(code, folder):
    (folder / "onnxruntime.py").write_text(STAND_IN)
    (folder / "predict.py").write_bytes(SCRIPT.read_bytes())
    environment = {name: value for name, value in os.environ.items() if name not in SWITCHES}
    environment["PYTHONPATH"] = str(SCRIPT.parents[2])
    line = [sys.executable, "-c", code]
    done = subprocess.run(line, cwd=folder, env=environment, capture_output=True, check=True)
    return done.stdout.decode().splitlines()


@pytest.mark.parametrize(
    ("code", "switch"),
    [
        ("import predict", 1),
        ("import runpy, sys; sys.argv += ['-h']; runpy.run_module('predict', None, '__main__')", 1),
        ("import onnxruntime, predict", None),
    ],
)
def test_an_export_switches_it_off_however_it_is_started(code, switch, tmp_path):
    assert printed(code, tmp_path)[:2] == [f"switch {switch}", "called"]


def test_it_is_off_before_tgg_or_its_libraries_can_start_onnx_runtime(tmp_path):
    assert printed("import tgg.export.exporting, onnxruntime", tmp_path) == ["switch 1"]


@pytest.mark.parametrize("first", ["", "import huggingface_hub.constants; "])
def test_the_hubs_is_off_even_if_it_was_imported_first(first, tmp_path):
    code = "import tgg.encoders.pins, huggingface_hub.constants as hub; "
    assert printed(f"{first}{code}print(hub.HF_HUB_DISABLE_TELEMETRY)", tmp_path) == ["True"]
