format: 1
purpose: Chat and images, thinks if asked
size: 18 GiB
speed: "30"
about: >-
  Gemma 4 26B-A4B in NVFP4, a mixture of experts with tools and images. It thinks only for a request that names a
  reasoning_effort, and then within that effort's budget. If it ends its turn within a thought, the guard does not
  make it answer.
source: >-
  edurdias/capyctl-recipes gives the commit, the parsers, and the speed on vLLM 0.30.0 with thinking off. The dimensions
  are from the checkpoint's config.json, as copied in ai-dynamo/aiconfigurator. The files are held to the hub's own
  hashes.
run: >-
  vLLM's CUDA platform has planned it with the model's real dimensions, answering as a GB10. Its reasoning parser and
  budgets have run in vLLM on a CPU, with a stand-in model that has its think tags.
not_run: A GB10, the checkpoint itself, its download, its template, tool calls, images, and any expert's kernel.

builds_on: plain

spark_model: nvidia/Gemma-4-26B-A4B-NVFP4
spark_model_revision: a19cfe00be84568a6867111c9a68c9c44fdcffe6
spark_vllm_version: 0.36.0
spark_reasoning_parser: gemma4
spark_tool_parser: gemma4
spark_template_kwargs: {enable_thinking: false} # the template's default, which the guard would not know

# The model opens a thought itself, or leaves it out. The other repairs would take such an answer for a thought.
spark_repairs: [budget]

spark_gate: [health, go_task, budget, tools, auth]
spark_skip_checks: [history] # it needs the kit's template
