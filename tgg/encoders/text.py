"""Text models: sentence-transformers, a joint model's text tower, and the mean of format 1."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from threading import Lock
from typing import Any

import torch
import transformers

from tgg.core.base import limits
from tgg.core.base.vectors import Array
from tgg.core.writing.files import read_json
from tgg.encoders import pins
from tgg.encoders.layers import with_inner_layers
from tgg.encoders.pins import Encoder, unusable
from tgg.encoders.scripts import UNREAD, cannot_read
from tgg.encoders.weights import joint_vectors, load_tower, load_whole, ready

MOST_TOKENS = 8_192
FORMAT_1_TOKENS = 384
# Tokenising is cut short here, far past what the model reads.
MOST_CHARACTERS_A_TOKEN = 64
QUERY = "query: "
# Texts run together up to so many tokens, of which at most this share are padding.
TOKENS_AT_ONCE, MOST_PADDING = {"cpu": 1_024, "cuda": 16_384}, {"cpu": 0.05, "cuda": 0.5}
Tokens = dict[str, Any]


class TextModel:
    """A tokenizer serves one thread at a time, hence the lock."""

    network: Any
    prompt: str | None = None
    lower_case, family = False, ""

    def __init__(self, encoder: Encoder, tokenizer: Any, most_tokens: int) -> None:
        if hasattr(tokenizer, "all_special_ids") and len(tokenizer) <= len(
            set(tokenizer.all_special_ids)
        ):
            raise unusable("text", encoder.name, "its tokenizer is missing", "Get a whole copy")
        self.tokenizer, self.most_tokens, self._lock = tokenizer, most_tokens, Lock()
        self.device = self.network.device

    def prepare(self, source: bytes) -> tuple[str, str]:
        text, note = source.decode()[: self.most_tokens * MOST_CHARACTERS_A_TOKEN], ""
        if len(source) > self.most_tokens and callable(self.tokenizer):  # Static models read all.
            with self._lock:
                if len(self.tokenizer.encode(text, verbose=False)) > self.most_tokens:
                    note = f"the encoder reads only the first {self.most_tokens:,} tokens of a text"
        with self._lock:
            unknown = getattr(self.tokenizer, "unk_token_id", None)
            return text, UNREAD if cannot_read(text, self._tokenise, unknown) else note

    def _tokenise(self, text: str) -> list[int]:
        tokens = self.tokenizer.encode(text, add_special_tokens=False)
        return list(getattr(tokens, "ids", tokens))  # A static model has a bare tokenizer.

    def encode(self, prepared: list[str], layers: Sequence[float]) -> Array:
        with self._lock:
            tokens = self.tokens(prepared)
        if "attention_mask" not in tokens:
            return self.vectors(_on(self.device, tokens), layers).cpu().numpy()
        mask, found, order = tokens["attention_mask"], [], []
        for rows in _of_like_length(mask.sum(dim=1).tolist(), self.device.type):
            used = mask[rows].any(dim=0)
            part = {k: _cut(values, rows, used) for k, values in tokens.items()}
            found.append(self.vectors(_on(self.device, part), layers))
            order += rows
        return torch.cat(found).cpu()[torch.tensor(order).argsort()].numpy()

    def vectors(self, tokens: Tokens, layers: Sequence[float]) -> Any:
        last, states = self._forward(tokens)
        last = torch.nn.functional.normalize(last.float())
        return with_inner_layers(last, states, layers, tokens.get("attention_mask"))

    def tokens(self, texts: list[str]) -> Tokens:
        return self._padded(texts, "longest")

    def _forward(self, tokens: Tokens) -> tuple[Any, Sequence[Any]]:
        """The pooled vectors, and every layer's tokens."""
        raise NotImplementedError

    def _padded(self, texts: list[str], padding: str) -> Tokens:
        options = {"truncation": True, "max_length": self.most_tokens, "return_tensors": "pt"}
        return dict(self.tokenizer(texts, padding=padding, **options))


def _of_like_length(lengths: list[int], device: str) -> Iterator[list[int]]:
    rows: list[int] = []
    filled, most, padding = 0, TOKENS_AT_ONCE.get(device, 1_024), MOST_PADDING.get(device, 0.5)
    for row in sorted(range(len(lengths)), key=lengths.__getitem__):
        size, filled = (len(rows) + 1) * lengths[row], filled + lengths[row]
        if rows and (size > most or (size > most / 4 and filled < (1 - padding) * size)):
            yield rows
            rows, filled = [], lengths[row]
        rows.append(row)
    yield rows


def _cut(values: Any, rows: list[int], columns: Any) -> Any:
    return values[rows][:, columns] if getattr(values, "ndim", 0) == 2 else values


def _on(device: torch.device, tokens: Tokens) -> Tokens:
    return {k: v.to(device) if torch.is_tensor(v) else v for k, v in tokens.items()}


class Sentences(TextModel):
    def __init__(self, encoder: Encoder, files: str, device: torch.device) -> None:
        from sentence_transformers import SentenceTransformer

        modules = read_json(path) if (path := Path(files, "modules.json")).exists() else []
        for module in modules:
            if not module["type"].startswith("sentence_transformers."):
                reason = f'it needs code of its own, "{module["type"]}", which is never run'
                raise unusable("text", encoder.name, reason)
        model = SentenceTransformer(
            files,
            device=str(device),
            trust_remote_code=False,
            model_kwargs={"use_safetensors": True, "ignore_mismatched_sizes": True},
        )
        self.network = ready(encoder, model)
        if (inner := getattr(model[0], "auto_model", None)) is not None:
            if inner.main_input_name != "input_ids":
                reason = f"it is a {inner.config.model_type} model, which does not encode texts"
                raise unusable("text", encoder.name, reason)
            # sentence-transformers does not pass on which weights were missing.
            folder = Path(files, modules[0]["path"] if modules else "")
            load_whole(encoder, type(inner), str(folder), "pooler.", config=inner.config)
            inner.config.output_hidden_states, self.family = True, inner.config.model_type
        as_query = encoder.pin.pooling == pins.SENTENCE_QUERY or (
            model.prompts.get("query") == QUERY
        )
        default = model.prompts.get(model.default_prompt_name)
        self.prompt = QUERY if as_query and not model.default_prompt_name else default
        if (model.max_seq_length or math.inf) > MOST_TOKENS and inner is not None:
            model.max_seq_length = MOST_TOKENS
        most = min(model.max_seq_length or MOST_TOKENS, limits.CHARACTERS)
        super().__init__(encoder, model.tokenizer, most)

    def tokens(self, texts: list[str]) -> Tokens:
        return dict(self.network.preprocess(texts, prompt=self.prompt))

    def _forward(self, tokens: Tokens) -> tuple[Any, Sequence[Any]]:
        output = self.network(dict(tokens))
        last = output["sentence_embedding"][:, : self.network.truncate_dim]
        return last, output.get("all_layer_embeddings", ())


class TextTower(TextModel):
    lower_case = True

    def __init__(self, encoder: Encoder, files: str, device: torch.device) -> None:
        config = transformers.AutoConfig.from_pretrained(files, trust_remote_code=False)
        self.network = load_tower(encoder, files, config).to(device)
        self._is_siglip = config.model_type != "clip"
        tokenizer = transformers.AutoTokenizer.from_pretrained(files, trust_remote_code=False)
        super().__init__(encoder, tokenizer, config.text_config.max_position_embeddings)

    def tokens(self, texts: list[str]) -> Tokens:
        # SigLIP was trained on lower case, padded to full length and with the padding in view.
        padding = "max_length" if self._is_siglip else "longest"
        tokens = self._padded([text.lower() for text in texts], padding)
        wanted = ["input_ids"] if self._is_siglip else ["input_ids", "attention_mask"]
        return {name: tokens[name] for name in wanted if name in tokens}

    def _forward(self, tokens: Tokens) -> tuple[Any, Sequence[Any]]:
        output = self.network(**tokens, output_hidden_states=True)
        return joint_vectors(output), output.hidden_states


class MaskedMean(TextModel):
    def __init__(self, encoder: Encoder, files: str, device: torch.device) -> None:
        self.network = load_whole(encoder, transformers.AutoModel, files, "pooler.").to(device)
        positions = getattr(self.network.config, "max_position_embeddings", FORMAT_1_TOKENS)
        tokenizer = transformers.AutoTokenizer.from_pretrained(files, trust_remote_code=False)
        super().__init__(encoder, tokenizer, min(FORMAT_1_TOKENS, positions))

    def _forward(self, tokens: Tokens) -> tuple[Any, Sequence[Any]]:
        mask = tokens["attention_mask"][..., None]
        return (self.network(**tokens).last_hidden_state * mask).sum(dim=1) / mask.sum(dim=1), ()


def text_model(encoder: Encoder, files: str, device: torch.device) -> TextModel:
    if encoder.pin.pooling == pins.JOINT:
        return TextTower(encoder, files, device)
    if encoder.pin.pooling == pins.FORMAT_1:
        return MaskedMean(encoder, files, device)
    return Sentences(encoder, files, device)
