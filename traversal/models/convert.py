"""Turns Hugging Face checkpoints, of encoders and of the SmolLM family, into int8 CTranslate2 models."""

import json
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401 (importing it teaches numpy the checkpoints' bfloat16)
import numpy as np
from ctranslate2 import specs
from ctranslate2.specs import common_spec
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import load_file
from tokenizers import Tokenizer

Weights = dict[str, NDArray[Any]]

ARCHITECTURES = ("llama", "smollm3")
_ROWS_AT_ONCE = 4096


def convert(source: Path, target: Path) -> None:
    """Writes into `target` the CTranslate2 form of the BERT, XLM-R, T5 or SmolLM checkpoint in `source`."""
    config = json.loads((source / "config.json").read_text(encoding="utf-8"))
    tokenizer = Tokenizer.from_file(str(source / "tokenizer.json"))
    vocabulary = [tokenizer.id_to_token(n) or f"<spare_{n}>" for n in range(config["vocab_size"])]
    builders = {"bert": _bert, "xlm-roberta": _bert, "t5": _t5}
    if config["model_type"] in ARCHITECTURES:
        spec = decoder(config, source, vocabulary)
        spec.validate()
    elif config["model_type"] in builders:
        weights = {
            name.removeprefix("bert."): value.astype(np.float32, copy=False)
            for name, value in load_file(source / "model.safetensors").items()
        }
        if config["model_type"] == "xlm-roberta":
            weights = _as_bert(config, weights)
        spec = builders[config["model_type"]](config, weights, vocabulary)
        spec.validate()
        spec.optimize(quantization="int8")
        if "classifier.weight" in weights:
            np.savez(target / "head.npz", weight=weights["classifier.weight"], bias=weights["classifier.bias"])
    else:
        raise ValueError(
            f"its architecture is {config['model_type']}, and only BERT, XLM-R, T5 and SmolLM are supported"
        )
    spec.save(str(target))


def _as_bert(config: dict[str, Any], weights: Weights) -> Weights:
    """XLM-R is a BERT with other names, whose positions count from after its padding token."""
    renamed = {}
    for name, value in weights.items():
        name = name.removeprefix("roberta.").replace("classifier.dense", "pooler.dense").replace(".out_proj", "")
        renamed[name] = value
    positions = "embeddings.position_embeddings.weight"
    return renamed | {positions: renamed[positions][config["pad_token_id"] + 1 :]}


def _linear(spec: Any, weights: Weights, *names: str) -> None:
    """Several names are stacked: CTranslate2 computes queries, keys and values in one product."""
    spec.weight = np.concatenate([weights[f"{name}.weight"] for name in names])
    if f"{names[0]}.bias" in weights:
        spec.bias = np.concatenate([weights[f"{name}.bias"] for name in names])


def _norm(spec: Any, weights: Weights, name: str) -> None:
    spec.gamma = weights[f"{name}.weight"]
    if f"{name}.bias" in weights:
        spec.beta = weights[f"{name}.bias"]


def _bert(config: dict[str, Any], weights: Weights, vocabulary: list[str]) -> Any:
    encoder = specs.TransformerEncoderSpec(
        config["num_hidden_layers"],
        config["num_attention_heads"],
        pre_norm=False,
        activation=common_spec.Activation.GELU,
        layernorm_embedding=True,
        num_source_embeddings=2,
        embeddings_merge=common_spec.EmbeddingsMerge.ADD,
    )
    pooled = "classifier.weight" in weights
    spec = specs.TransformerEncoderModelSpec(encoder, pooling_layer=pooled)
    if pooled:
        _linear(spec.pooler_dense, weights, "pooler.dense")
    encoder.scale_embeddings = False
    encoder.embeddings[0].weight = weights["embeddings.word_embeddings.weight"]
    encoder.embeddings[1].weight = weights["embeddings.token_type_embeddings.weight"]
    encoder.position_encodings.encodings = weights["embeddings.position_embeddings.weight"]
    _norm(encoder.layernorm_embedding, weights, "embeddings.LayerNorm")
    for number, layer in enumerate(encoder.layer):
        at, attention = f"encoder.layer.{number}", layer.self_attention
        _linear(attention.linear[0], weights, *(f"{at}.attention.self.{n}" for n in ("query", "key", "value")))
        _linear(attention.linear[1], weights, f"{at}.attention.output.dense")
        _norm(attention.layer_norm, weights, f"{at}.attention.output.LayerNorm")
        _linear(layer.ffn.linear_0, weights, f"{at}.intermediate.dense")
        _linear(layer.ffn.linear_1, weights, f"{at}.output.dense")
        _norm(layer.ffn.layer_norm, weights, f"{at}.output.LayerNorm")
    spec.register_vocabulary(vocabulary)
    spec.config.unk_token = "[UNK]" if "[UNK]" in vocabulary else "<unk>"
    spec.config.layer_norm_epsilon = config["layer_norm_eps"]
    return spec


def _t5(config: dict[str, Any], weights: Weights, vocabulary: list[str]) -> Any:
    spec = specs.TransformerSpec.from_config(
        (config["num_layers"], config["num_decoder_layers"]),
        config["num_heads"],
        pre_norm=True,
        activation=common_spec.Activation.GELUTanh,
        ffn_glu=True,
        relative_attention_bias=True,
        rms_norm=True,
    )
    spec.encoder.embeddings[0].weight = spec.decoder.embeddings.weight = weights["shared.weight"]
    _t5_stack(spec.encoder, weights, "encoder", config["relative_attention_max_distance"])
    _t5_stack(spec.decoder, weights, "decoder", config["relative_attention_max_distance"])
    _linear(spec.decoder.projection, weights, "lm_head")
    spec.register_source_vocabulary(vocabulary)
    spec.register_target_vocabulary(vocabulary)
    spec.config.bos_token = spec.config.decoder_start_token = "<pad>"
    spec.config.eos_token, spec.config.unk_token = "</s>", "<unk>"
    return spec


def _t5_stack(stack: Any, weights: Weights, side: str, distance: int) -> None:
    stack.scale_embeddings = False
    _norm(stack.layer_norm, weights, f"{side}.final_layer_norm")
    # Only the first block has a position bias; the others share it.
    bias = weights[f"{side}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"]
    for number, layer in enumerate(stack.layer):
        at, own = f"{side}.block.{number}.layer", layer.self_attention
        own.queries_scale = 1.0
        own.relative_attention_bias, own.relative_attention_max_distance = bias, np.int32(distance)
        _linear(own.linear[0], weights, *(f"{at}.0.SelfAttention.{n}" for n in "qkv"))
        _linear(own.linear[1], weights, f"{at}.0.SelfAttention.o")
        _norm(own.layer_norm, weights, f"{at}.0.layer_norm")
        if side == "decoder":
            layer.attention.queries_scale = 1.0
            for linear, names in zip(layer.attention.linear, ("q", "kv", "o"), strict=True):
                _linear(linear, weights, *(f"{at}.1.EncDecAttention.{n}" for n in names))
            _norm(layer.attention.layer_norm, weights, f"{at}.1.layer_norm")
        last = f"{at}.{2 if side == 'decoder' else 1}"
        _linear(layer.ffn.linear_0, weights, f"{last}.DenseReluDense.wi_0")
        _linear(layer.ffn.linear_0_noact, weights, f"{last}.DenseReluDense.wi_1")
        _linear(layer.ffn.linear_1, weights, f"{last}.DenseReluDense.wo")
        _norm(layer.ffn.layer_norm, weights, f"{last}.layer_norm")


class _Checkpoint:
    """Reads single tensors from a folder of safetensors files."""

    def __init__(self, folder: Path) -> None:
        self._files: dict[str, Path] = {}
        for path in sorted(folder.glob("model*.safetensors")):
            with safe_open(path, "numpy") as file:
                self._files |= dict.fromkeys(file.keys(), path)

    def _read(self, name: str) -> NDArray[Any]:
        with safe_open(self._files[f"{name}.weight"], "numpy") as file:
            return np.asarray(file.get_tensor(f"{name}.weight"))

    def fill_norm(self, spec: Any, name: str) -> None:
        """Gives a layer norm its weights."""
        spec.gamma = self._read(name).astype(np.float32)

    def fill_matrix(self, spec: Any, *names: str) -> None:
        """Stacks some matrices, and quantizes each row by its largest value."""
        matrix = np.concatenate([self._read(name) for name in names])
        spec.weight, spec.weight_scale = np.empty(matrix.shape, np.int8), np.empty(len(matrix), np.float32)
        for start in range(0, len(matrix), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            exact = matrix[rows].astype(np.float32)
            largest = np.abs(exact).max(axis=1)
            spec.weight_scale[rows] = 127 / np.where(largest == 0, 127, largest)
            spec.weight[rows] = np.rint(exact * spec.weight_scale[rows, None])


def decoder(config: dict[str, Any], source: Path, vocabulary: list[str]) -> Any:
    """The model's specification, with its weights."""
    if config.get("rope_scaling") or "<|im_start|>" not in vocabulary:
        raise ValueError("it is not of the SmolLM family, whose position encoding and chat format are the only known")
    heads, key_heads = config["num_attention_heads"], config["num_key_value_heads"]
    spec = specs.TransformerDecoderModelSpec.from_config(
        config["num_hidden_layers"],
        heads,
        activation=common_spec.Activation.SWISH,
        ffn_glu=True,
        rms_norm=True,
        rotary_dim=0,
        rotary_interleave=False,
        rotary_base=config["rope_theta"],
        num_heads_kv=None if key_heads == heads else key_heads,
    )
    checkpoint, stack = _Checkpoint(source), spec.decoder
    stack.scale_embeddings = False
    checkpoint.fill_matrix(stack.embeddings, "model.embed_tokens")
    checkpoint.fill_matrix(stack.projection, "model.embed_tokens" if config["tie_word_embeddings"] else "lm_head")
    checkpoint.fill_norm(stack.layer_norm, "model.norm")
    has_rotary = config.get("no_rope_layers") or [True] * len(stack.layer)
    for number, layer in enumerate(stack.layer):
        _fill_layer(layer, checkpoint, f"model.layers.{number}")
        for attribute in () if has_rotary[number] else ("rotary_dim", "rotary_interleave", "rotary_base"):
            delattr(layer.self_attention, attribute)
    spec.register_vocabulary(vocabulary)
    spec.config.bos_token, spec.config.eos_token, spec.config.unk_token = "<|im_start|>", "<|im_end|>", ""
    spec.config.layer_norm_epsilon = config["rms_norm_eps"]
    return spec


def _fill_layer(layer: Any, checkpoint: _Checkpoint, at: str) -> None:
    attention, feed_forward = layer.self_attention, layer.ffn
    checkpoint.fill_norm(attention.layer_norm, f"{at}.input_layernorm")
    checkpoint.fill_matrix(attention.linear[0], *(f"{at}.self_attn.{part}_proj" for part in "qkv"))
    checkpoint.fill_matrix(attention.linear[1], f"{at}.self_attn.o_proj")
    checkpoint.fill_norm(feed_forward.layer_norm, f"{at}.post_attention_layernorm")
    checkpoint.fill_matrix(feed_forward.linear_0, f"{at}.mlp.gate_proj")
    checkpoint.fill_matrix(feed_forward.linear_0_noact, f"{at}.mlp.up_proj")
    checkpoint.fill_matrix(feed_forward.linear_1, f"{at}.mlp.down_proj")
