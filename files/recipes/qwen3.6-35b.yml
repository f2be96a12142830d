format: 1
purpose: An earlier, much faster Qwen
size: 22 GiB
speed: "77"
about: Qwen3.6-35B-A3B in NVFP4, a mixture of experts that uses 3 of its 35 billion parameters for each token.
source: >-
  The DGX Spark profiles of vllm-project/recipes and edurdias/capyctl-recipes, which were measured on later versions of
  vLLM. The speed is the second's, on 0.30.0. vLLM's makers recommend 0.28.0 or later, for a faster kernel than the
  Marlin one that 0.27.1 chooses. The commit is second-hand, and its files are held to the hub's own hashes.
run: >-
  vLLM's CUDA platform has planned it with the model's real dimensions, answering as a GB10. The template's qwen3.6
  family has run in vLLM on a CPU, with a stand-in model.
not_run: A GB10, the checkpoint itself, its download, and any expert's kernel.

# The context, parsers, cache, attention backend, image size and gate suit this model as they are.
builds_on: qwen3.8

spark_model: nvidia/Qwen3.6-35B-A3B-NVFP4
spark_model_revision: 1355db6a052410cfd62085d94b58866fd0f2c3c5
spark_template_kwargs: {model_family: qwen3.6}

# The checkpoint has an MTP head, but owners disagree on whether it helps, and it would need kernels of its own.
spark_speculative_tokens: 0
spark_graph_mode: auto
