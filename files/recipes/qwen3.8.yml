format: 1
purpose: Chat, code, tools and images
size: 22 GiB
speed: 20 to 30
about: Qwen3.8-27B in NVFP4, with the kit's template, thinking budgets, tools, images and MTP drafts.
source: >-
  The flags that Spark owners have published for this checkpoint. The commit and the hashes in files/checkpoints/ are
  second-hand, from public download scripts. The speed, from prose to code with thinking off, is from
  EmanueleMeazzo/qwen3.8-27b-dgx-spark-vllm.
run: >-
  vLLM's CUDA platform has planned it with the model's real dimensions, answering as a GB10. The template, parsers,
  budgets and gate have run in vLLM on a CPU, with a stand-in model.
not_run: A GB10, the checkpoint itself, and its download.

spark_model: unsloth/Qwen3.8-27B-NVFP4
spark_model_revision: f0b7c9e722f5565102fff8481c99e4d86ae099c7
spark_vllm_version: 0.27.1
spark_max_model_len: 262144

# The template is the kit's, since spark_template is unset. The model's own would default to the effort xhigh.
spark_reasoning_effort: medium
spark_reasoning_parser: qwen3
spark_tool_parser: qwen3_xml

spark_speculative_tokens: 3 # by the checkpoint's own multi-token prediction (MTP) head
spark_graph_mode: PIECEWISE
spark_kv_cache_dtype: fp8 # the checkpoint has scales for it
spark_attention_backend: flashinfer
spark_max_image_pixels: 1048576 # 1,024 tokens an image; the model's own limit is 16 times that

spark_gate: [health, go_task, efforts, budget, tools, auth]
