format: 1
purpose: Reasoning and tools, no budgets
size: 61 GiB
speed: "34"
about: >-
  gpt-oss-120b in MXFP4, a mixture of experts with tools and no images. It has no thinking budgets, since its thought is
  a message of its own and not text between two tags. It always thinks, so a request whose max_tokens run out first gets
  no answer, and finish_reason "length". Send several thousand, or the reasoning_effort low.
source: >-
  edurdias/capyctl-recipes gives the commit, the parsers, and the speed on vLLM 0.30.0. The dimensions are the defaults
  of GptOssConfig in transformers. The files are held to the hub's own hashes.
run: >-
  vLLM's CUDA platform has planned it with the model's real dimensions, answering as a GB10. Its prompt format has run
  behind the guard on a CPU, with a stand-in model that answers at once.
not_run: A GB10, the checkpoint itself, its download, thoughts, tool calls, and any expert's kernel.

builds_on: plain

spark_model: openai/gpt-oss-120b
spark_model_revision: b5c939de8f754692c1647ca79fbf85e8c1e70f8a
spark_vllm_version: 0.36.0 # its wheels hold the model's vocabulary, which 0.27.1 would fetch as it starts
spark_memory_fraction: 0.7
spark_attention_backend: triton_attn # FlashInfer would compile its kernels for this model only during the start
spark_reasoning_parser: openai_gptoss
spark_tool_parser: openai

spark_gate: [health, go_task, tools, auth]
# These need a budget, or a way to turn thinking off.
spark_skip_checks: [efforts, budget, history, long_context]
