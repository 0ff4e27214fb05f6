"""Photos and texts to vectors. `encoders.py` is the way in.

torch and transformers are imported only when a vector is missing from the cache.
"""

import os
import sys

# These libraries send telemetry by default, and read these switches as they are imported.
# transformers and hf_xet follow the hub's switch.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")
if _hub_settings := sys.modules.get("huggingface_hub.constants"):
    vars(_hub_settings)["HF_HUB_DISABLE_TELEMETRY"] = True
