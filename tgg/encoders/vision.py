"""Running an image model, and pooling its output as its makers intend."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
import transformers

from tgg.core.base.vectors import Array
from tgg.encoders import pins
from tgg.encoders.images import decode
from tgg.encoders.layers import with_inner_layers
from tgg.encoders.pins import Encoder, unusable
from tgg.encoders.weights import joint_vectors, load_tower, load_whole

# In bfloat16, these convert only their linear layers. Rounding the sums between layers too would
# change over one answer in a hundred where photos are alike, as cells are. Other families are
# converted whole, since some of them read a layer's weights without calling it.
FAMILIES_WITH_FLOAT32_SUMS = ("siglip", "clip", "dinov2", "vit")


class ImageModel:
    """A loaded image encoder. `prepare` takes one photo, and `encode` a batch of prepared ones."""

    def __init__(self, encoder: Encoder, files: str, device: torch.device) -> None:
        self._encoder, pooling = encoder, encoder.pin.pooling
        config = transformers.AutoConfig.from_pretrained(files, trust_remote_code=False)
        self._unmasked = config.model_type == "vit_mae" and pooling != pins.FORMAT_1
        if self._unmasked:
            config.mask_ratio = 0.0
        if is_mixed := encoder.in_bfloat16 and config.model_type in FAMILIES_WITH_FLOAT32_SUMS:
            encoder = replace(encoder, in_bfloat16=False)
        if pooling == pins.JOINT:
            model = load_tower(encoder, files, config)
        else:
            unused = "" if pooling == pins.POOLER else "pooler."
            model = load_whole(encoder, transformers.AutoModel, files, unused, config=config)
        if model.main_input_name != "pixel_values":
            reason = f"it is a {config.model_type} model, which does not encode images alone"
            raise unusable("image", encoder.name, reason)
        if is_mixed:
            _convert_linear_layers(model)
        self.network, self.device = model.to(device), device
        # An export resizes with Pillow, and on ARM torchvision gives other pixels.
        self.processor = transformers.AutoImageProcessor.from_pretrained(
            files, trust_remote_code=False, backend="pil"
        )

    def prepare(self, source: Any, encoder: Encoder) -> tuple[Any, str, int]:
        """Give the network's inputs, any warning, and the digest of the pixels."""
        image, note, digest = decode(source, encoder.scales)
        inputs = self.processor([image], return_tensors="pt", input_data_format="channels_last")
        return inputs, note, digest

    def encode(self, prepared: list[Any], layers: Sequence[float]) -> Array:
        # Some processors keep each image's shape, and such images cannot share a batch.
        is_one_shape = len({photo["pixel_values"].shape for photo in prepared}) == 1
        found = []
        for batch in [prepared] if is_one_shape else [[photo] for photo in prepared]:
            inputs = {name: torch.cat([photo[name] for photo in batch]) for name in batch[0]}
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


def _convert_linear_layers(network: torch.nn.Module) -> None:
    """Have the linear layers take their input in bfloat16, and leave the rest in float32."""
    for layer in network.modules():
        if type(layer) is torch.nn.Linear:
            layer.bfloat16().register_forward_pre_hook(lambda _, inputs: inputs[0].bfloat16())
