"""Text models: sentence-transformers, a joint model's text tower, and the mean of format 1."""

import math
from pathlib import Path
from threading import Lock
from typing import Any

import torch
import transformers

from tgg.base import limits
from tgg.base.files import read_json
from tgg.base.vectors import Array
from tgg.encoders import pins
from tgg.encoders.pins import Encoder, unusable
from tgg.encoders.scripts import UNREAD, cannot_read
from tgg.encoders.weights import joint_vectors, load_tower, load_whole

MOST_TOKENS = 8_192
FORMAT_1_TOKENS = 384
# Tokenising is cut short here, far past what the model reads.
MOST_CHARACTERS_A_TOKEN = 64
QUERY = "query: "


class TextModel:
    """A tokenizer serves one thread at a time, hence the lock."""

    def __init__(self, encoder: Encoder, tokenizer: Any, most_tokens: int) -> None:
        if hasattr(tokenizer, "all_special_ids") and len(tokenizer) <= len(
            set(tokenizer.all_special_ids)
        ):
            raise unusable("text", encoder.name, "its tokenizer is missing", "Get a whole copy")
        self._tokenizer, self._most, self._lock = tokenizer, most_tokens, Lock()

    def prepare(self, source: bytes) -> tuple[str, str]:
        text, note = source.decode()[: self._most * MOST_CHARACTERS_A_TOKEN], ""
        if len(source) > self._most and callable(self._tokenizer):  # Static models read all.
            with self._lock:
                if len(self._tokenizer.encode(text, verbose=False)) > self._most:
                    note = f"the encoder reads only the first {self._most:,} tokens of a text"
        with self._lock:
            unknown = getattr(self._tokenizer, "unk_token_id", None)
            return text, UNREAD if cannot_read(text, self._tokenise, unknown) else note

    def _tokenise(self, text: str) -> list[int]:
        tokens = self._tokenizer.encode(text, add_special_tokens=False)
        return list(getattr(tokens, "ids", tokens))  # A static model has a bare tokenizer.

    def encode(self, prepared: list[str]) -> Array:
        with self._lock:
            return torch.nn.functional.normalize(self._vectors(prepared)).cpu().numpy()

    def _vectors(self, texts: list[str]) -> Any:
        raise NotImplementedError

    def _tokens(self, texts: list[str], padding: str, device: torch.device) -> Any:
        return self._tokenizer(
            texts, padding=padding, truncation=True, max_length=self._most, return_tensors="pt"
        ).to(device)


class Sentences(TextModel):
    def __init__(self, encoder: Encoder, files: str, device: torch.device) -> None:
        from sentence_transformers import SentenceTransformer

        modules = read_json(path) if (path := Path(files, "modules.json")).exists() else []
        for module in modules:
            if not module["type"].startswith("sentence_transformers."):
                reason = f'it needs code of its own, "{module["type"]}", which is never run'
                raise unusable("text", encoder.name, reason)
        self._model = SentenceTransformer(
            files,
            device=str(device),
            trust_remote_code=False,
            model_kwargs={"use_safetensors": True, "ignore_mismatched_sizes": True},
        ).float()
        if (inner := getattr(self._model[0], "auto_model", None)) is not None:
            if inner.main_input_name != "input_ids":
                reason = f"it is a {inner.config.model_type} model, which does not encode texts"
                raise unusable("text", encoder.name, reason)
            # sentence-transformers does not pass on which weights were missing.
            folder = Path(files, modules[0]["path"] if modules else "")
            load_whole(encoder, type(inner), str(folder), "pooler.", config=inner.config)
        as_query = encoder.pin.pooling == pins.SENTENCE_QUERY or (
            self._model.prompts.get("query") == QUERY
        )
        self._prompt = QUERY if as_query and not self._model.default_prompt_name else None
        if (self._model.max_seq_length or math.inf) > MOST_TOKENS and inner is not None:
            self._model.max_seq_length = MOST_TOKENS
        most = min(self._model.max_seq_length or MOST_TOKENS, limits.CHARACTERS)
        super().__init__(encoder, self._model.tokenizer, most)

    def _vectors(self, texts: list[str]) -> Any:
        return self._model.encode(
            texts,
            prompt=self._prompt,
            batch_size=len(texts),
            convert_to_tensor=True,
            show_progress_bar=False,
        )


class TextTower(TextModel):
    def __init__(self, encoder: Encoder, files: str, device: torch.device) -> None:
        config = transformers.AutoConfig.from_pretrained(files, trust_remote_code=False)
        self._model = load_tower(encoder, files, config).to(device)
        self._is_siglip = config.model_type != "clip"
        tokenizer = transformers.AutoTokenizer.from_pretrained(files, trust_remote_code=False)
        super().__init__(encoder, tokenizer, config.text_config.max_position_embeddings)

    def _vectors(self, texts: list[str]) -> Any:
        # SigLIP was trained on lower case, padded to full length and with the padding in view.
        padding = "max_length" if self._is_siglip else "longest"
        tokens = self._tokens([text.lower() for text in texts], padding, self._model.device)
        mask = None if self._is_siglip else tokens.get("attention_mask")
        return joint_vectors(self._model(input_ids=tokens["input_ids"], attention_mask=mask))


class MaskedMean(TextModel):
    def __init__(self, encoder: Encoder, files: str, device: torch.device) -> None:
        self._model = load_whole(encoder, transformers.AutoModel, files, "pooler.").to(device)
        positions = getattr(self._model.config, "max_position_embeddings", FORMAT_1_TOKENS)
        tokenizer = transformers.AutoTokenizer.from_pretrained(files, trust_remote_code=False)
        super().__init__(encoder, tokenizer, min(FORMAT_1_TOKENS, positions))

    def _vectors(self, texts: list[str]) -> Any:
        tokens = self._tokens(texts, "longest", self._model.device)
        mask = tokens["attention_mask"][..., None]
        return (self._model(**tokens).last_hidden_state * mask).sum(dim=1) / mask.sum(dim=1)


def text_model(encoder: Encoder, files: str, device: torch.device) -> TextModel:
    if encoder.pin.pooling == pins.JOINT:
        return TextTower(encoder, files, device)
    if encoder.pin.pooling == pins.FORMAT_1:
        return MaskedMean(encoder, files, device)
    return Sentences(encoder, files, device)
