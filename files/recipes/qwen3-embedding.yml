format: 1
purpose: Vectors for search
size: 1 GiB
about: Qwen3-Embedding-0.6B, which turns texts into vectors of 1,024 numbers. It fits beside the default model.
source: >-
  The flags that Spark owners have published for its larger sibling. The commit is second-hand, from public download
  scripts, and its files are held to the hub's own hashes.
run: >-
  vLLM's CUDA platform has planned it with the model's published dimensions, answering as a GB10. The task's guard and
  gate have run on a CPU, with sentence-transformers/all-MiniLM-L6-v2.
not_run: A GB10, the checkpoint itself, and its download.

spark_task: embed
spark_model: Qwen/Qwen3-Embedding-0.6B
spark_model_revision: 97b0c614be4d77ee51c0cef4e5f07c00f9eb65b3
spark_vllm_version: 0.36.0 # 0.27.1 has an advisory on embeddings
spark_max_model_len: 32768
spark_memory_fraction: 0.06

# It was trained so that a vector's first numbers can stand alone, but its configuration does not say so.
spark_extra_args: [--hf-overrides, '{"is_matryoshka":true}']
