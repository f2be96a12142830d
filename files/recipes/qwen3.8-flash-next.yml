format: 1
purpose: The largest Qwen, with images
size: 124 GiB
nodes: 2
speed: 40 to 65
about: >-
  Qwen3.8-Flash-Next in NVFP4, a mixture of experts that uses 6 of its 125 billion parameters for each token, with a
  table of n-grams of 51 billion more. It has the template, budgets, tools and images of qwen3.8, and MTP drafts.
source: >-
  sfxnz/Qwen3.8-Flash-Next-NVFP4-vLLM-2x-DGX-Spark ran it on unpatched vLLM 0.30.0, and gives the speed, for prose and
  for structured text with thinking off. The graph mode is from MiaAI-Lab/Qwen3.8-Flash-Next-Dual-DGX-Sparks. The commit
  and the dimensions are second-hand, from public scripts and copies of its config.json. The files are held to the hub's
  own hashes.
run: vLLM's CUDA platform has planned one node of two with the model's real dimensions, answering as a GB10.
not_run: A GB10, the checkpoint itself, its download, NCCL, and any of the model's kernels.

# The model's own template is Qwen3.8-27B's, so the kit's suits it. So do the parsers, context, image size and gate.
builds_on: qwen3.8

spark_model: nvidia/Qwen3.8-Flash-Next-NVFP4
spark_model_revision: fc694b54fb0174e0913e6adf86691ef85a4ead47
spark_vllm_version: 0.36.0
spark_memory_fraction: 0.76 # at 0.80, an owner's first node ran out of memory
spark_max_num_seqs: 8
spark_graph_mode: FULL_DECODE_ONLY # owners measured vLLM's own choice 13 to 19% slower, from two streams on
spark_kv_cache_dtype: auto
spark_attention_backend: auto # its sparse attention has kernels of its own

# vLLM would keep the n-gram table in host memory, which on a Spark is the same pool, but outside the engine's share.
spark_extra_args: [--engram-config, '{"cpu_offload":false}']
spark_extra_env: {VLLM_SPARSE_INDEXER_MAX_LOGITS_MB: "64"} # with the usual 512, a long prompt can hang a GB10
