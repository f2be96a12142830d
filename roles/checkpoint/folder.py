"""The folder that holds the checkpoints: the usual one, or spark_models_dir."""

from collections.abc import Iterator

from pyinfra import host
from pyinfra.api import FunctionCommand, Host

from host.contract import paths
from host.contract.calls import Job
from sparkwright import remote
from sparkwright.deploying import survey
from sparkwright.deploying.steps import await_job, operation, step
from sparkwright.settings import Settings

JOB = "models"
QUESTIONS = {"models_folders": f"cat {paths.MODELS_FOLDERS}", "models_link": f"readlink {paths.CHECKPOINTS}"}
# Of a folder of the owner's choosing, only the models are removed, and only if its disk is there.
UNDO = f"""
models=$(readlink {paths.CHECKPOINTS}) || true
if grep -qsxFe "$models" {paths.MODELS_FOLDERS}; then
    if [ -n "$with_checkpoints" ] && [ -e "$models/{paths.MODELS_MARK}" ]; then
        rm -rf "$models"/models--* "$models/{paths.MODELS_MARK}"
        rmdir "$models" 2>/dev/null || true
    else
        echo "$models" >&3
    fi
    rm {paths.CHECKPOINTS}
fi
rm -f {paths.MODELS_FOLDERS}
[ -z "$with_checkpoints" ] || rm -rf {paths.CHECKPOINTS} {paths.CHECKPOINTS}.moving {paths.CHECKPOINT_RECORDS}
"""


@operation
def in_place(settings: Settings) -> Iterator[FunctionCommand]:
    if not _is_settled(host, settings):
        yield step(lambda host: remote.supervisor(host).start_job(job=Job(JOB, {}, "", models_dir=settings.models_dir)))
        yield step(lambda host: await_job(host, JOB))


def preview(connected: Host, settings: Settings) -> Iterator[str]:
    if not _is_settled(connected, settings):
        size = remote.shell(connected, f"du -sb {paths.CHECKPOINTS}/ 2>/dev/null | cut -f1")
        moved = f", and move the {int(size) / 1e6:,.0f} MB that the host has" if size else ""
        yield f"Keep checkpoints in {settings.models_dir or paths.CHECKPOINTS}{moved}."


def _is_settled(connected: Host, settings: Settings) -> bool:
    found = survey.of(connected)
    if settings.models_dir is None:
        return not found["models_folders"]
    return found["models_folders"] == found["models_link"] == settings.models_dir
