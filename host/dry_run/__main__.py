"""Run in a release's folder as `python -m dry_run VLLM_SERVE_ARGUMENTS...`. It prints a refusal or a forecast."""

import json
import os
import sys


def main() -> None:
    os.environ["CUDA_VISIBLE_DEVICES"] = ""  # before torch loads. vLLM still learns which GPU it is, from NVML
    from . import configuration, drafter, files, forecast, no_gpu, template
    from .refusals import one_line

    no_gpu.answer_for_the_device()
    args = configuration.parse(sys.argv[1:])
    template.try_file(args)
    files.try_checkpoint(args)
    if folder := drafter.folder_of(args):
        files.try_files(folder, "drafter")
        drafter.try_kind(folder, args.speculative_config["method"])
    config = configuration.build(args)
    drafter.try_fit(config)
    try:
        print(f"\nsparkwright forecast: {json.dumps(forecast.make(config))}")
    except Exception as error:  # some models' layers need the GPU, and that is no fault of the release
        print(f"\nsparkwright has no forecast: {one_line(error)}")


if __name__ == "__main__":
    main()
