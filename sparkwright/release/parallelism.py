"""How a model is spread over a cluster's nodes: a share of each layer on each, or else whole layers in a pipeline."""

from collections.abc import Mapping

from sparkwright.errors import Failure
from sparkwright.settings import Settings

Dimensions = Mapping[str, int]  # the whole numbers of a model's config.json
TENSOR, PIPELINE = "tensor", "pipeline"
# vLLM cuts each of these into equal parts, one for each node.
DIVIDED = (
    *("num_attention_heads", "num_key_value_heads", "linear_num_key_heads", "linear_num_value_heads"),
    *("mamba_num_heads", "intermediate_size", "moe_intermediate_size", "vocab_size"),
)
VOCABULARY_PADDING = 64


def choose(settings: Settings, dimensions: Dimensions, nodes: int) -> str:
    """The release's dry run has the last word, and knows whether vLLM has a pipeline for the model."""
    if (uneven := _obstacle_to_tensors(dimensions, nodes)) is None:
        return TENSOR
    cause = f"{settings.model} needs a pipeline on {nodes} nodes, since {uneven}"
    even = [str(count) for count in range(1, 9) if _obstacle_to_tensors(dimensions, count) is None]
    resize = f"Use a number of nodes that divides it: {', '.join(even)}"
    if (layers := dimensions.get("num_hidden_layers", nodes)) < nodes:
        raise Failure(f"{cause}, but it has too few layers for one: {layers}. {resize}. Nothing was stopped.")
    # Only the last stage has the drafter. vLLM's first runner looks for it on all, and its second does not pass
    # Qwen3.8's hidden states on to it.
    if settings.speculative_tokens:
        remedy = f"{resize}. Or set spark_speculative_tokens to 0"
        raise Failure(f"{cause}, and a pipeline takes no drafts. {remedy}. Nothing was stopped.")
    return PIPELINE


def described(dimensions: Dimensions, nodes: int) -> str:
    uneven = _obstacle_to_tensors(dimensions, nodes)
    return f"The model spans {nodes} nodes by {f'a pipeline, since {uneven}' if uneven else 'tensor parallelism'}"


def _obstacle_to_tensors(dimensions: Dimensions, nodes: int) -> str | None:
    for name in DIVIDED:
        if (size := dimensions.get(name)) and not _divides(name, size, nodes):
            return f"its {name}, {size}, does not divide by {nodes}"
    return None


def _divides(name: str, size: int, nodes: int) -> bool:
    if name == "vocab_size":
        size += -size % VOCABULARY_PADDING
    is_shared = name == "num_key_value_heads" and nodes % size == 0  # several nodes then hold copies of one head
    return size % nodes == 0 or is_shared
