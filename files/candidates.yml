# What `sparkwright tune` tries, knob by knob, in the order of the effects that Spark owners have published.
# Each candidate is laid over the best settings so far. docs/reference/tune.md describes the keys.
format: 1
knobs:
  drafter:
    dflash:
      when: {spark_platform: gb10, spark_model: "*Qwen3.8-27B*"}
      recipe: qwen3.8-fast # with the version of vLLM that it needs
    mtp:
      when: {spark_model: ["*Qwen3.8-27B*", "*Qwen3.6-*"]}
      settings: {spark_speculative_method: mtp, spark_speculative_tokens: 3}
    ngram:
      when: {spark_speculative_tokens: 0}
      settings: {spark_speculative_method: ngram, spark_speculative_tokens: 4}

  streams:
    streams:
      settings: {spark_max_num_seqs: streams}

  depth:
    dflash-4: # deep drafts cost more than they bring when many streams write prose
      when: {spark_speculative_method: dflash, spark_speculative_tokens: "[1-9]*"}
      settings: {spark_speculative_tokens: 4}
    mtp-2:
      when: {spark_speculative_method: mtp, spark_speculative_tokens: "[1-9]*"}
      settings: {spark_speculative_tokens: 2}
    mtp-4:
      when: {spark_speculative_method: mtp, spark_speculative_tokens: "[1-9]*"}
      settings: {spark_speculative_tokens: 4}
    drafts-8:
      when: {spark_speculative_method: [ngram, draft_model], spark_speculative_tokens: "[1-9]*"}
      settings: {spark_speculative_tokens: 8}
    drafts-2:
      when: {spark_speculative_method: [draft_model, eagle3], spark_speculative_tokens: "[1-9]*"}
      settings: {spark_speculative_tokens: 2}

  batch:
    batch-16384:
      when: {spark_platform: gb10}
      settings: {spark_extra_args: [--max-num-batched-tokens, "16384"]}
    batch-4096:
      when: {spark_platform: gb10}
      settings: {spark_extra_args: [--max-num-batched-tokens, "4096"]}

  # The commits are second-hand, from public download scripts.
  checkpoint:
    nvidia-checkpoint:
      changes_answers: true
      when: {spark_platform: gb10, spark_model: "*Qwen3.8-27B*"}
      settings: {spark_model: nvidia/Qwen3.8-27B-NVFP4, spark_model_revision: 482ca0f3832238542f8f5295dde86b5f22711d80}
    capyctl-checkpoint:
      changes_answers: true
      when: {spark_platform: gb10, spark_model: "*Qwen3.8-27B*"}
      settings: {spark_model: capyctl/Qwen3.8-27B-NVFP4, spark_model_revision: 4a47ea5eaf0bbc80ede6b392aa94e0dcc1980ab6}

  state:
    bfloat16-state:
      changes_answers: true
      when: {spark_platform: gb10, spark_model: ["*Qwen3.8-27B*", "*Qwen3.6-*"]}
      settings: {spark_extra_args: [--mamba-ssm-cache-dtype, bfloat16]}
