"""Images and text to vectors, and their cache."""

import os
import sys

# These libraries report on their use by default, and read these switches as they are imported.
# transformers and hf_xet follow the hub's.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")
if _hub_settings := sys.modules.get("huggingface_hub.constants"):
    vars(_hub_settings)["HF_HUB_DISABLE_TELEMETRY"] = True
