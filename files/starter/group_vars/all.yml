# Settings for every host; host_vars/NAME.yml overrides them for one. `sparkwright settings` shows them all.

# spark_recipe: qwen3.8  # `sparkwright recipes` lists the others
# spark_reasoning_effort: medium
# spark_memory_fraction: 0.5
# spark_bind: 127.0.0.1
# spark_port: 8000
