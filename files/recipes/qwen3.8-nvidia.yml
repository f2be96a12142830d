format: 1
purpose: As qwen3.8-fast, in NVIDIA's build
size: 24 GiB
speed: 24 to 35
about: >-
  Qwen3.8-27B as in qwen3.8-fast, but in NVIDIA's NVFP4 build, which reads fewer bytes for each token. It is quantised
  in another way, so its answers are not the same.
source: >-
  edurdias/capyctl-recipes gives the commit, and the speed on vLLM 0.30.0 with thinking on, which differed that much
  between two days. On SGLang with no drafts, it measured this build 13% faster than the default one. The layers'
  quantisation is from the checkpoint's copy in ai-dynamo/aisimulate. The files are held to the hub's own hashes.
run: vLLM's CUDA platform has planned it with the real dimensions of both checkpoints, answering as a GB10.
not_run: A GB10, either checkpoint, their download, and the kernels of linear attention.

builds_on: qwen3.8-fast

spark_model: nvidia/Qwen3.8-27B-NVFP4
spark_model_revision: 482ca0f3832238542f8f5295dde86b5f22711d80
