format: 1
purpose: As qwen3.8, and faster on code
size: 25 GiB
speed: 23 to 54
about: Qwen3.8-27B as in qwen3.8, on vLLM 0.36.0 with the DFlash2 drafter. Owners find it much faster on code.
source: >-
  EmanueleMeazzo/qwen3.8-27b-dgx-spark-vllm, which measured this drafter on this checkpoint, from prose to code with
  thinking off. The drafter's commit and the hashes in files/checkpoints/ are second-hand, from public download scripts.
run: >-
  vLLM's CUDA platform has planned it with the real dimensions of both checkpoints, answering as a GB10. The template,
  parsers, budgets and gate have run in vLLM 0.36.0 on a CPU, with a stand-in model and a tiny DFlash2 drafter,
  also as a cluster and from a bundle. Such a drafter has drafted for Qwen3.8's architecture, shrunk.
not_run: A GB10, either checkpoint, their download, and the kernels of linear attention.

# The checkpoint, template, parsers, budgets, cache and gate. A drafter adds the check `drafts` to any gate.
builds_on: qwen3.8

spark_vllm_version: 0.36.0
spark_speculative_method: dflash
spark_draft_model: z-lab/Qwen3.8-27B-DFlash2
spark_draft_revision: 50307d4c4cde6860d4eee73e2547cd786fe8e8a4
spark_speculative_tokens: 7 # the drafter's block of 8, less the token that it starts from

# The published runs leave these to vLLM.
spark_graph_mode: auto
spark_attention_backend: auto
