"""Turns a checkpoint of the SmolLM family into an int8 CTranslate2 generator, one matrix at a time.

In 32 bits the largest would take 12 GB, so no more than one matrix is ever held in that form.
"""

from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401 (importing it teaches numpy the checkpoints' bfloat16)
import numpy as np
from ctranslate2 import specs
from ctranslate2.specs import common_spec
from numpy.typing import NDArray
from safetensors import safe_open

ARCHITECTURES = ("llama", "smollm3")
_ROWS_AT_ONCE = 4096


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
