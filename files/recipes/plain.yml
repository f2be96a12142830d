format: 1
purpose: Any chat model that you name
about: Any chat model, with its own template and context length, and no parsers or drafts.
source: vLLM's own defaults. It pins no model, so set spark_model, and spark_model_revision to hold it at a commit.
run: >-
  HuggingFaceTB/SmolLM2-135M-Instruct has been deployed and verified with it on a CPU. vLLM's CUDA platform has planned
  a Llama model with it, answering as a GB10.
not_run: A GB10, and any model that thinks, calls tools or sees images.

spark_vllm_version: 0.27.1
spark_template: checkpoint
spark_max_model_len: checkpoint
spark_reasoning_parser: none
spark_tool_parser: none
spark_speculative_tokens: 0

# The repairs are for a model that thinks as Qwen does. Keys and limits stay on.
spark_repairs: []

spark_gate: [health, answer, auth]
# These need a parser, the kit's template, or more skill than a small model has.
spark_skip_checks: [go_task, go_build, efforts, budget, tools, history, long_context]
