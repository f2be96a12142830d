"""Put the template into a local checkpoint, and take it out again.

Files are only ever replaced by renaming, so whatever a symbolic or hard link leads to is left alone. The order
(originals, record, files) lets either command be run again after an interruption.
"""

import hashlib
import json
import os
import shutil
import tempfile
from dataclasses import asdict, dataclass, field
from pathlib import Path

from sparkwright import user_files
from sparkwright.errors import BadInput

TEMPLATE_FILE = "chat_template.jinja"
# Loaders disagree on which copy wins, so each that exists is replaced. chat_template.json is a processor's.
JSON_FILES = ("tokenizer_config.json", "chat_template.json")
RECORD_FILE = "sparkwright-template.json"


@dataclass
class _Record:
    """What `install` did: the files whose originals it kept, and the hash of every text that it wrote to each."""

    originals: list[str] = field(default_factory=list)
    written: dict[str, list[str]] = field(default_factory=dict)
    format: int = 1


def install(directory: Path, template: str) -> list[str]:
    """Make `template` the checkpoint's. Returns a line for each file."""
    _require_checkpoint(directory)
    record = _read_record(directory)
    _require_untouched(directory, record)
    contents = _new_contents(directory, template)
    to_keep = [name for name in contents if name not in record.written and os.path.lexists(directory / name)]
    for name in to_keep:
        kept = _original(directory / name)
        if os.path.lexists(kept) and _digest(kept) != _digest(directory / name):
            raise BadInput(f"{kept} is in the way of keeping {name}. Move it elsewhere and run this again.")

    for name in to_keep:
        _copy(directory / name, _original(directory / name))
    record.originals += to_keep
    for name, content in contents.items():
        record.written[name] = sorted({*record.written.get(name, []), hashlib.sha256(content).hexdigest()})
    user_files.write(directory / RECORD_FILE, json.dumps(asdict(record), indent=2) + "\n")
    for name, content in contents.items():
        user_files.write(directory / name, content)
    return [
        f"wrote {directory / name}" + (f" (the original is {name}.original)" if name in record.originals else "")
        for name in contents
    ]


def undo(directory: Path) -> list[str]:
    """Put back what was there before the first `install`. Returns a line for each file."""
    record = _read_record(directory)
    if not record.written:
        raise BadInput(f"{directory}: nothing to undo, as there is no {RECORD_FILE} from `template install` there.")
    _require_untouched(directory, record)
    for name in record.written:
        path = directory / name
        if name in record.originals:
            _copy(_original(path), path)
        else:
            path.unlink(missing_ok=True)
    (directory / RECORD_FILE).unlink()
    for name in record.originals:
        _original(directory / name).unlink()
    return [f"{'restored' if name in record.originals else 'removed'} {directory / name}" for name in record.written]


def _require_checkpoint(directory: Path) -> None:
    if not any(os.path.lexists(directory / name) for name in ("config.json", TEMPLATE_FILE, *JSON_FILES)):
        raise BadInput(f"{directory} is not a checkpoint. Give the folder that holds tokenizer_config.json.")
    if directory.is_symlink() and directory.resolve().parent.name == "snapshots":
        raise BadInput(
            f"{directory} is a link into a Hugging Face cache, which other programs share. "
            f"Install into a copy, or name {directory.resolve()} if all of them should get the template."
        )


def _require_untouched(directory: Path, record: _Record) -> None:
    """Refuse to go on if someone has changed a file that we wrote, or removed its original."""
    for name, digests in record.written.items():
        path = directory / name
        if name in record.originals and not os.path.lexists(_original(path)):
            raise BadInput(f"{_original(path)} is missing. Put it back, or download {name} again under that name.")
        if path.exists() and _digest(path) not in (*digests, _digest(_original(path))):
            raise BadInput(
                f"{path} has changed since the template was installed, and the change would be lost. "
                "Move the file elsewhere, then run `template install --undo`."
            )


def _new_contents(directory: Path, template: str) -> dict[str, bytes]:
    contents = {TEMPLATE_FILE: template.encode()}
    for path in (directory / name for name in JSON_FILES if os.path.lexists(directory / name)):
        try:
            config = json.loads(user_files.read(path))
            if not isinstance(config, dict):
                raise ValueError("it is not an object")
            if config.get("chat_template"):
                text = json.dumps(config | {"chat_template": template}, indent=2, ensure_ascii=False)
                contents[path.name] = text.encode() + b"\n"
        except ValueError as error:
            raise BadInput(f"{path} cannot be read as JSON: {error}. Mend it or download it again.") from error
    return contents


def _read_record(directory: Path) -> _Record:
    path = directory / RECORD_FILE
    if not path.exists():
        return _Record()
    try:
        record = _Record(**json.loads(user_files.read(path)))
        # A downloaded folder may bring its own record, which must not name other files.
        if record.format != 1 or not set(record.originals) <= record.written.keys() <= {TEMPLATE_FILE, *JSON_FILES}:
            raise ValueError("unknown format or file name")
    except (ValueError, TypeError, AttributeError) as error:
        raise BadInput(
            f"{path} is damaged or from a newer sparkwright ({error}). "
            "Upgrade, or delete it and rename each *.original file back."
        ) from error
    return record


def _original(path: Path) -> Path:
    # Beside the file, so that a relative link still leads where it did.
    return path.with_name(f"{path.name}.original")


def _digest(path: Path) -> str | None:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.exists() else None


def _copy(source: Path, target: Path) -> None:
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        Path(shutil.copy2(source, Path(scratch, target.name), follow_symlinks=False)).replace(target)
