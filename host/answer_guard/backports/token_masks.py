"""Keeps a request's `allowed_token_ids` from binding another request. This runs in vLLM's workers.

The first model runner has a mask for each row of its batch, and leaves it behind when a request moves to another row.
"""

from typing import Any


class OwnTokenMasks:
    model_runner: Any

    def keep_token_masks_apart(self) -> None:
        batch, requests = self.model_runner.input_batch, self.model_runner.requests
        make_metadata = batch._make_sampling_metadata  # called whenever the rows have changed

        def make_metadata_with_fresh_masks() -> Any:
            if not batch.no_allowed_token_ids:
                for banned, request_id in zip(batch.allowed_token_ids_mask_cpu_tensor, batch.req_ids, strict=False):
                    allowed = requests[request_id].sampling_params.allowed_token_ids or []
                    banned.fill_(bool(allowed))
                    banned[allowed] = False
            return make_metadata()

        batch._make_sampling_metadata = make_metadata_with_fresh_masks
