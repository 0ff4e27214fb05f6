"""An image model, pooled as its makers intend."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
import transformers

from tgg.core.base.vectors import Array
from tgg.encoders import pins
from tgg.encoders.images import decode
from tgg.encoders.layers import with_inner_layers
from tgg.encoders.packing import FAMILIES
from tgg.encoders.pins import Encoder, unusable
from tgg.encoders.pixels import Scales
from tgg.encoders.weights import joint_vectors, load_tower, load_whole


class ImageModel:
    def __init__(self, encoder: Encoder, files: str, device: torch.device) -> None:
        self._encoder, pooling = encoder, encoder.pin.pooling
        config = transformers.AutoConfig.from_pretrained(files, trust_remote_code=False)
        self._unmasked = config.model_type == "vit_mae" and pooling != pins.FORMAT_1
        if self._unmasked:
            config.mask_ratio = 0.0
        if config.model_type in FAMILIES:
            # Only the linear layers are halved, later. Rounding the sums between them too would
            # change over one answer in a hundred where photos are alike, as cells are.
            encoder = replace(encoder, halved=False)
        if pooling == pins.JOINT:
            model = load_tower(encoder, files, config)
        else:
            unused = "" if pooling == pins.POOLER else "pooler."
            model = load_whole(encoder, transformers.AutoModel, files, unused, config=config)
        if model.main_input_name != "pixel_values":
            reason = f"it is a {config.model_type} model, which does not encode images alone"
            raise unusable("image", encoder.name, reason)
        self.network, self.device, self.family = model.to(device), device, config.model_type
        self.processor = transformers.AutoImageProcessor.from_pretrained(
            files, trust_remote_code=False
        )

    def prepare(self, source: Any, scales: Scales = ()) -> tuple[Any, str, int]:
        image, note, digest = decode(source, scales)
        inputs = self.processor([image], return_tensors="pt", input_data_format="channels_last")
        return inputs, note, digest

    def encode(self, prepared: list[Any], layers: Sequence[float]) -> Array:
        # Some processors keep each image's shape, and such images cannot share a batch.
        same = len({one["pixel_values"].shape for one in prepared}) == 1
        found = []
        for batch in [prepared] if same else [[one] for one in prepared]:
            inputs = {name: torch.cat([one[name] for one in batch]) for name in batch[0]}
            found.append(self.vectors({k: v.to(self.device) for k, v in inputs.items()}, layers))
        return torch.cat(found).cpu().numpy()

    def vectors(self, inputs: dict[str, Any], layers: Sequence[float]) -> Any:
        pixels = inputs["pixel_values"].to(self.network.dtype)
        inputs = inputs | {"pixel_values": pixels}
        if self._unmasked:  # It would still shuffle its patches, with the caller's generator.
            patches = self.network.embeddings.patch_embeddings.num_patches
            inputs["noise"] = torch.arange(patches, device=self.device).expand(pixels.shape[0], -1)
        output = self.network(**inputs, output_hidden_states=bool(layers))
        states, mask = output.get("hidden_states") or (), inputs.get("pixel_attention_mask")
        return with_inner_layers(self._pooled(output), states, layers, mask)

    def _pooled(self, output: Any) -> Any:
        pooling = self._encoder.pin.pooling
        if pooling == pins.JOINT:
            return joint_vectors(output)
        if pooling == pins.POOLER and "pooler_output" in output:
            return output.pooler_output.flatten(1)
        states = output.last_hidden_state
        if states.dim() == 4:
            return states.mean(dim=(2, 3))
        if pooling == pins.POOLER:
            reason = f"a {self.network.config.model_type} model gives no one vector for an image"
            raise unusable("image", self._encoder.name, reason)
        return states.mean(dim=1) if pooling == pins.TOKEN_MEAN else states[:, 0]
