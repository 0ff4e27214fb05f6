"""An image model, pooled as its makers intend."""

from typing import Any

import torch
import transformers

from tgg.base.digests import digests_of
from tgg.base.vectors import Array
from tgg.encoders import pins
from tgg.encoders.images import decode
from tgg.encoders.pins import Encoder, unusable
from tgg.encoders.weights import joint_vectors, load_tower, load_whole

# With more, each layer's memory is asked of the system afresh, which costs a sixth of the time.
CPU_BATCH = 4


class ImageModel:
    def __init__(self, encoder: Encoder, files: str, device: torch.device) -> None:
        self._encoder, pooling = encoder, encoder.pin.pooling
        config = transformers.AutoConfig.from_pretrained(files, trust_remote_code=False)
        self._unmasked = config.model_type == "vit_mae" and pooling != pins.FORMAT_1
        if self._unmasked:
            config.mask_ratio = 0.0
        if pooling == pins.JOINT:
            model = load_tower(encoder, files, config)
        else:
            unused = "" if pooling == pins.POOLER else "pooler."
            model = load_whole(encoder, transformers.AutoModel, files, unused, config=config)
        if model.main_input_name != "pixel_values":
            reason = f"it is a {config.model_type} model, which does not encode images alone"
            raise unusable("image", encoder.name, reason)
        self._model = model.to(device)
        self._processor = transformers.AutoImageProcessor.from_pretrained(
            files, trust_remote_code=False
        )

    def prepare(self, source: Any) -> tuple[Any, str, int]:
        image, note = decode(source)
        inputs = self._processor([image], return_tensors="pt", input_data_format="channels_last")
        return inputs, note, int(digests_of([b"%d " % image.width + image.tobytes()])[0])

    def encode(self, prepared: list[Any]) -> Array:
        # Some processors keep each image's shape, and such images cannot share a batch.
        same = len({one["pixel_values"].shape for one in prepared}) == 1
        size = 1 if not same else CPU_BATCH if self._model.device.type == "cpu" else len(prepared)
        batches = [prepared[start : start + size] for start in range(0, len(prepared), size)]
        return torch.cat([self._pooled(self._forward(batch)) for batch in batches]).cpu().numpy()

    def _forward(self, batch: list[Any]) -> Any:
        device = self._model.device
        inputs = {name: torch.cat([one[name] for one in batch]).to(device) for name in batch[0]}
        if self._unmasked:  # It would still shuffle its patches, with the caller's generator.
            order = torch.arange(self._model.embeddings.patch_embeddings.num_patches, device=device)
            inputs["noise"] = order.expand(len(batch), -1)
        return self._model(**inputs)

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
            reason = f"a {self._model.config.model_type} model gives no one vector for an image"
            raise unusable("image", self._encoder.name, reason)
        return states.mean(dim=1) if pooling == pins.TOKEN_MEAN else states[:, 0]
