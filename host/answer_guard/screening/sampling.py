"""What the engine needs of a request's numbers and lists, beyond what vLLM checks."""

from typing import Any

from .. import installed
from ..replying.refusals import bad_request
from ..thinking.generate import WORKER_EXTENSION

# These are searched or copied at every token, while the other clients wait.
LIST_ITEMS = {"stop": 256, "bad_words": 1024, "stop_token_ids": 1024}
CHARACTERS = 1024
PATTERN_TOKENS = 1024
# Outside these, the sampler's 32-bit floats turn into infinities and then into NaN.
REPETITION_PENALTY = (0.001, 1000)
BIAS = 100
MAX_TOKENS = 2**30  # the second model runner adds the prompt's length to it, in 32 bits
# That runner keeps these lists in arrays of a fixed size, and a longer one kills the engine.
ARRAY_ITEMS = {"allowed_token_ids": 1024, "logit_bias": 1024, "stop_token_ids": 128}


def check_sizes(params: Any, request_id: str, cache_salt: str | None) -> None:
    for name, most in LIST_ITEMS.items():
        if len(getattr(params, name) or ()) > most:
            raise bad_request(f"`{name}` holds over {most:,} items, which is this server's limit.")
    texts = {"stop": params.stop, "bad_words": params.bad_words, "request_id": [request_id], "cache_salt": [cache_salt]}
    for name, values in texts.items():
        if any(len(value or "") > CHARACTERS for value in values or ()):
            raise bad_request(f"`{name}` holds a text of over {CHARACTERS:,} characters, which is this server's limit.")
    if params.repetition_detection and params.repetition_detection.max_pattern_size > PATTERN_TOKENS:
        raise bad_request(f"`repetition_detection.max_pattern_size` is over this server's limit of {PATTERN_TOKENS:,}.")


def check_request(request: Any, vllm_config: Any) -> None:
    vocabulary, context = vllm_config.model_config.get_vocab_size(), vllm_config.model_config.max_model_len
    params, prompt = request.sampling_params, request.prompt_token_ids or []
    token_ids = {
        "prompt": prompt,
        "stop_token_ids": params.all_stop_token_ids,
        "allowed_token_ids": params.allowed_token_ids,
        "logit_bias": params.logit_bias,
        "logprob_token_ids": params.logprob_token_ids,
        "bad_words": [token for word in params.bad_words_token_ids or () for token in word],
    }
    for name, tokens in token_ids.items():
        if tokens and not 0 <= min(tokens) <= max(tokens) < vocabulary:
            raise bad_request(f"`{name}` holds a token id outside this model's vocabulary, 0 to {vocabulary - 1}.")
    if not all(params.bad_words_token_ids or ()):
        raise bad_request("`bad_words` holds a word that is only white space.")
    if len(prompt) + params.min_tokens > context:
        raise bad_request(f"`min_tokens` is over the {context - len(prompt)} tokens that the context has left.")
    if (params.max_tokens or 0) > MAX_TOKENS:
        raise bad_request(f"`max_tokens` is over this server's limit of {MAX_TOKENS:,}.")
    if not -(2**63) <= (params.seed or 0) < 2**63:
        raise bad_request("`seed` must fit in a signed number of 64 bits.")
    if installed.vllm().runner == 2:
        _check_array_sizes(params)
    elif params.allowed_token_ids and vllm_config.parallel_config.worker_extension_cls != WORKER_EXTENSION:
        raise bad_request(
            "On this server, `allowed_token_ids` could bind another client's reply. "
            'Send `"structured_outputs": {"choice": [...]}` instead.'
        )
    least, most = REPETITION_PENALTY
    if not least <= params.repetition_penalty <= most:
        raise bad_request(f"`repetition_penalty` must be from {least} to {most}.")
    if not all(abs(bias) <= BIAS for bias in (params.logit_bias or {}).values()):
        raise bad_request(f"Each value of `logit_bias` must be from -{BIAS} to {BIAS}.")
    if params.prompt_logprobs is not None and not params.skip_reading_prefix_cache:
        raise bad_request("`prompt_logprobs` needs `skip_reading_prefix_cache`, as cached tokens have no logprobs.")
    if params.logprob_token_ids is not None and vllm_config.speculative_config:
        # In a step with anyone's drafts, the rejection sampler takes these few logprobs for the whole vocabulary's.
        raise bad_request("`logprob_token_ids` and /generative_scoring need a server with spark_speculative_tokens: 0.")
    _check_a_token_is_left(params)


def _check_array_sizes(params: Any) -> None:
    stored = {
        "allowed_token_ids": params.allowed_token_ids,
        "logit_bias": params.logit_bias,
        "stop_token_ids": params.all_stop_token_ids if params.min_tokens else None,
    }
    for name, tokens in stored.items():
        if len(tokens or ()) > ARRAY_ITEMS[name]:
            raise bad_request(f"`{name}` holds over {ARRAY_ITEMS[name]:,} items, which is this vLLM's limit.")


def _check_a_token_is_left(params: Any) -> None:
    banned = {word[-1] for word in params.bad_words_token_ids or ()}
    if params.min_tokens:
        banned |= params.all_stop_token_ids
    if params.allowed_token_ids and banned.issuperset(params.allowed_token_ids):
        raise bad_request("`bad_words` or `min_tokens` rules out every token of `allowed_token_ids`.")
