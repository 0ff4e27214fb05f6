"""Running a text model: a sentence-transformer, a joint model's text tower, or format 1's."""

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
from tgg.encoders import pins, prose
from tgg.encoders.layers import with_inner_layers
from tgg.encoders.pins import Encoder, unusable
from tgg.encoders.scripts import UNKNOWN_SCRIPT_NOTE, cannot_read
from tgg.encoders.weights import for_inference, joint_vectors, load_tower, load_whole

MOST_TOKENS = 8_192
FORMAT_1_TOKENS = 384
# A piece leaves room for a prompt and the special tokens. Longer ones would blur, and be slow.
SPARE_TOKENS, MOST_TOKENS_A_PIECE = 8, 512
QUERY_PROMPT = "query: "
# Texts run together up to so many tokens, of which at most this share are padding.
TOKENS_AT_ONCE = {"cpu": 1_024, "cuda": 16_384}
MOST_PADDING_SHARE = {"cpu": 0.05, "cuda": 0.5}
Tokens = dict[str, Any]
# A text's pieces, and their weights.
Pieces = tuple[list[str], list[int]]


class TextModel:
    """A loaded text encoder, used as an ImageModel is. A lock guards the tokenizer from threads."""

    network: Any
    prompt: str | None = None
    lower_case = False
    width: int  # Of the last vector. It is known once the model has run.

    def __init__(self, encoder: Encoder, tokenizer: Any, most_tokens: int) -> None:
        if hasattr(tokenizer, "all_special_ids") and len(tokenizer) <= len(
            set(tokenizer.all_special_ids)
        ):
            raise unusable("text", encoder.name, "its tokenizer is missing", "Get a whole copy")
        self.tokenizer, self.most_tokens, self._lock = tokenizer, most_tokens, Lock()
        self.device = self.network.device

    @property
    def piece_tokens(self) -> int:
        return max(1, min(self.most_tokens, MOST_TOKENS_A_PIECE) - SPARE_TOKENS)

    def prepare(self, source: bytes, encoder: Encoder) -> tuple[Pieces, str, int]:
        """Give the text's pieces and any warning. Only photos have a digest other than 0."""
        text, most = source.decode(), prose.MOST_TOKENS_READ
        with self._lock:
            unknown = getattr(self.tokenizer, "unk_token_id", None)
            note = UNKNOWN_SCRIPT_NOTE * cannot_read(text, self._tokenise, unknown)
            if encoder.pin.whole:
                pieces, sizes, is_cut = prose.pieces(text, self._count, self.piece_tokens)
            else:
                most = self.most_tokens
                pieces, sizes = [text[: most * prose.MOST_CHARACTERS_A_TOKEN]], [1]
                is_cut = len(source) > most and self._count(pieces[0]) > most
        cut = f"the encoder reads only the first {most:,} tokens of a text"
        return (pieces, sizes), note or cut * is_cut, 0

    def _count(self, text: str) -> int:
        return len(self._tokenise(text))

    def _tokenise(self, text: str) -> list[int]:
        if not callable(self.tokenizer):  # A static model has a bare tokenizer.
            return list(self.tokenizer.encode(text, add_special_tokens=False).ids)
        return list(self.tokenizer.encode(text, add_special_tokens=False, verbose=False))

    def encode(self, prepared: list[Pieces], layers: Sequence[float]) -> Array:
        texts = [piece for pieces, _ in prepared for piece in pieces]
        vectors = self._encode_pieces(texts, layers)
        return prose.pooled(vectors, [sizes for _, sizes in prepared], self.width)

    def _encode_pieces(self, pieces: list[str], layers: Sequence[float]) -> Array:
        with self._lock:
            tokens = self.tokens(pieces)
        if "attention_mask" not in tokens:
            return self.vectors(_to_device(self.device, tokens), layers).cpu().numpy()
        mask, found, order = tokens["attention_mask"], [], []
        for rows in _groups_of_like_length(mask.sum(dim=1).tolist(), self.device.type):
            used = mask[rows].any(dim=0)
            part = {name: _cut(values, rows, used) for name, values in tokens.items()}
            found.append(self.vectors(_to_device(self.device, part), layers))
            order += rows
        return torch.cat(found).cpu()[torch.tensor(order).argsort()].numpy()

    def vectors(self, tokens: Tokens, layers: Sequence[float]) -> Any:
        last, states = self._forward(tokens)
        last, self.width = torch.nn.functional.normalize(last.float()), last.shape[1]
        return with_inner_layers(last, states, layers, tokens.get("attention_mask"))

    def tokens(self, texts: list[str]) -> Tokens:
        return self._padded(texts, "longest")

    def _forward(self, tokens: Tokens) -> tuple[Any, Sequence[Any]]:
        """Give the pooled vectors, and every layer's tokens."""
        raise NotImplementedError

    def _padded(self, texts: list[str], padding: str) -> Tokens:
        options = {"truncation": True, "max_length": self.most_tokens, "return_tensors": "pt"}
        return dict(self.tokenizer(texts, padding=padding, **options))


def _groups_of_like_length(lengths: list[int], device: str) -> Iterator[list[int]]:
    """Group the texts' positions so that little of each run of the network goes on padding."""
    rows: list[int] = []
    most, padding = TOKENS_AT_ONCE.get(device, 1_024), MOST_PADDING_SHARE.get(device, 0.5)
    filled = 0
    for row in sorted(range(len(lengths)), key=lengths.__getitem__):
        size, filled = (len(rows) + 1) * lengths[row], filled + lengths[row]
        if rows and (size > most or (size > most / 4 and filled < (1 - padding) * size)):
            yield rows
            rows, filled = [], lengths[row]
        rows.append(row)
    yield rows


def _cut(values: Any, rows: list[int], columns: Any) -> Any:
    return values[rows][:, columns] if getattr(values, "ndim", 0) == 2 else values


def _to_device(device: torch.device, tokens: Tokens) -> Tokens:
    return {k: v.to(device) if torch.is_tensor(v) else v for k, v in tokens.items()}


class SentenceModel(TextModel):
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
        self.network = for_inference(encoder, model)
        if (inner := getattr(model[0], "auto_model", None)) is not None:
            if inner.main_input_name != "input_ids":
                reason = f"it is a {inner.config.model_type} model, which does not encode texts"
                raise unusable("text", encoder.name, reason)
            # sentence-transformers does not pass on which weights were missing.
            folder = Path(files, modules[0]["path"] if modules else "")
            load_whole(encoder, type(inner), str(folder), "pooler.", config=inner.config)
            inner.config.output_hidden_states = True
        as_query = encoder.pin.pooling == pins.SENTENCE_QUERY or (
            model.prompts.get("query") == QUERY_PROMPT
        )
        default = model.prompts.get(model.default_prompt_name)
        self.prompt = QUERY_PROMPT if as_query and not model.default_prompt_name else default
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


class Format1Model(TextModel):
    """Pools by the mean of the last layer's tokens, as models of format 1 were trained with."""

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
        return Format1Model(encoder, files, device)
    return SentenceModel(encoder, files, device)
