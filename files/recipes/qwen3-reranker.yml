format: 1
purpose: Ordering search results
size: 1 GiB
about: Qwen3-Reranker-0.6B, which orders documents by how well they answer a query. It fits beside the default model.
source: >-
  The prompt of the model's card, and the flags that Spark owners have published for its larger sibling. The commit is
  second-hand, from public download scripts, and its files are held to the hub's own hashes.
run: >-
  vLLM's CUDA platform has planned it with the model's published dimensions, answering as a GB10. Its template and
  flags have run on a CPU with a stand-in model, and the task's gate with cross-encoder/ms-marco-MiniLM-L6-v2.
not_run: A GB10, the checkpoint itself, and its download.

spark_task: rerank
spark_model: Qwen/Qwen3-Reranker-0.6B
spark_model_revision: e61197ed45024b0ed8a2d74b80b4d909f1255473
spark_vllm_version: 0.36.0
spark_template: qwen3-reranker
spark_max_model_len: 32768
spark_memory_fraction: 0.06

# The checkpoint is a chat model's. vLLM makes a scorer of it, from its weights for the tokens "no" and "yes".
spark_extra_args:
  - --hf-overrides
  - >-
    {"architectures":["Qwen3ForSequenceClassification"],"classifier_from_token":["no","yes"],"is_original_qwen3_reranker":true}
