format: 1
purpose: Fast reasoning and tools
size: 20 GiB
speed: "70"
about: >-
  Nemotron 3.5 Lightning 30B-A3B in NVFP4, a hybrid of Mamba and a mixture of experts, with thinking budgets and tools,
  and no images. An effort chooses the budget, and does not change the prompt.
source: >-
  edurdias/capyctl-recipes gives the commit, the parsers, and the speed on vLLM 0.30.0. The dimensions are from the
  checkpoint's own files, as copied in ai-dynamo/aiconfigurator. The files are held to the hub's own hashes.
run: >-
  vLLM's CUDA platform has planned it with the model's real dimensions, answering as a GB10. Its reasoning parser and
  budgets have run in vLLM on a CPU, with a stand-in model.
not_run: A GB10, the checkpoint itself, its download, its template, and the kernels of Mamba and the experts.

builds_on: plain

spark_model: nvidia/NVIDIA-Nemotron-3.5-Lightning-30B-A3B-NVFP4
spark_model_revision: bee7596271d1495f6992ae224aefde4410e816b8
spark_vllm_version: 0.36.0
spark_max_model_len: 262144 # a quarter of the model's own
spark_kv_cache_dtype: fp8 # the checkpoint has scales for it
spark_reasoning_parser: nemotron_v3
spark_tool_parser: qwen3_coder
spark_repairs: [budget, rescue, stop_strings, thinking_off] # its think tags are Qwen's

spark_gate: [health, go_task, budget, tools, auth]
spark_skip_checks: [history] # it needs the kit's template
