"""Which tensors are linear layers. Loaders quantize only those, and a checkpoint has only names."""

import re
from typing import Any

from planish._convert.files import FLOATS, Tensor, setting

EMBEDDING = re.compile(
    r"(embed\w*|embs?|codebook|(^|\.)(wte|wpe|shared|relative_attention_bias))(\.\d+)?(\.weight)?$",
    re.IGNORECASE,
)
NORM = re.compile(r"(norm\w*|(^|\.)ln(_?\w)?)(\.weight)?$", re.IGNORECASE)
ROUTER = re.compile(r"(^|[._])(gate|router(\.\w+)?)\.weight$")
STACK_OF_LAYERS = re.compile(r"\.(experts|switch_mlp)\.(\w+\.)?weight$")
EXPERT_COUNTS = ("num_experts", "num_local_experts", "n_routed_experts")
HEADS = (
    "lm_head",
    "embed_out",
    "proj_out",
    "output_layer",
    "vocab_projector",
    "predictions.decoder",
)

# A matrix with a row for each token is an embedding or an output layer, whatever its name. A
# smaller vocabulary than this could well be the width of some other layer.
SMALLEST_TELLING_VOCABULARY = 20_000


def reason_to_keep(
    tensor: Tensor, config: dict[str, Any], format: str, keep: re.Pattern[str] | None
) -> str:
    """Empty for the weight of a linear layer, or a stack of them."""
    name, shape = tensor.name, tensor.shape
    module = name.removesuffix(".weight")
    if tensor.dtype not in FLOATS:
        return "not floats"
    if keep and keep.search(name):
        return "--keep"
    if len(shape) < 2 or tensor.bytes == 0 or NORM.search(name) or name.endswith("bias"):
        return "norms, biases and vectors"
    if module.endswith(HEADS):
        # mlx_lm quantizes an output layer of its own, and discards a tied one.
        is_untied = setting(config, "tie_word_embeddings") is False
        return "" if is_untied and format != "fp8" and len(shape) == 2 else "output layer"
    has_token_rows = shape[0] == setting(config, "vocab_size") >= SMALLEST_TELLING_VOCABULARY
    if has_token_rows or EMBEDDING.search(name):
        return "embeddings"
    if ROUTER.search(name):
        return "routers"
    is_experts = len(shape) == 3 and "conv" not in name
    if is_experts and any(setting(config, key) for key in EXPERT_COUNTS):
        # Loaders rearrange any other stack as they read it, and leave its scales behind.
        return "" if STACK_OF_LAYERS.search(name) else "fused experts, which loaders misread"
    if len(shape) > 2 and not is_experts:
        return "not linear layers"
    return "not linear layers" if config and module == name and "expert" not in name else ""


def is_gpt2_layer(name: str, config: dict[str, Any]) -> bool:
    """mlx_lm has these as (outputs, inputs), and names them model.h.N once they are."""
    return config.get("model_type") == "gpt2" and bool(
        re.search(r"\.c_(attn|proj|fc)\.weight$", name)
    )
