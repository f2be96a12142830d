# Settings for every host; host_vars/NAME/ overrides them for one. `sparkwright settings` shows them all.
# To change one, remove the # and the space at the start of its line.

# spark_recipe: qwen3.8           # the model and its flags; `sparkwright recipes` lists the others
# spark_reasoning_effort: medium  # how long the model thinks: none, low, medium, high or xhigh
# spark_memory_fraction: 0.5      # the share of the Spark's memory that the server takes
# spark_bind: 127.0.0.1           # 0.0.0.0 serves your whole network; a key is always needed
# spark_port: 8000                # the port of the API
# spark_hf_token: "{{ lookup('env', 'HF_TOKEN') }}"  # only for a gated or private model
