"""Reads the candidates, and combines one with the best settings so far."""

import difflib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from pydantic import ValidationError

from host.contract.secrecy import masked
from sparkwright import KIT
from sparkwright.errors import BadInput
from sparkwright.inventory import contradictions
from sparkwright.inventory.target import Target
from sparkwright.settings import OUTSIDE_A_RELEASE, PREFIX, Settings, recipes, yaml_file
from sparkwright.settings.values import Located, misread, shown

from .search import INCUMBENT, Changes, Unsuitable

SHIPPED = KIT / "files/candidates.yml"
MOST_CANDIDATES = 50
KEYS = {"settings": Located, "when": Located, "recipe": str, "changes_answers": bool}
# These say where the server is, or hold secrets, which a recipe would show.
NOT_KNOBS = (*OUTSIDE_A_RELEASE, "recipe", "task", "cluster", "platform", "bind", "port", "extra_env")
KNOBS = [PREFIX + name for name in Settings.model_fields if name not in NOT_KNOBS]
MODEL, EXTRA_ARGS, STREAMS = "spark_model", "spark_extra_args", "spark_max_num_seqs"


@dataclass(frozen=True)
class Candidate:
    knob: str
    settings: Changes
    when: dict[str, list[str]]  # patterns, of which each setting must match one
    recipe: str | None  # whose own lines it takes, under `settings`
    changes_answers: bool


@dataclass(frozen=True)
class Choices:
    """The candidates for one host and one load, by name and in order."""

    target: Target
    streams: int
    candidates: dict[str, Candidate]
    asked_for: Collection[str] = ()

    @property
    def knobs(self) -> dict[str, list[str]]:
        knobs: dict[str, list[str]] = {}
        for name, candidate in self.candidates.items():
            knobs.setdefault(candidate.knob, []).append(name)
        return knobs

    def settings(self, changes: Changes) -> Settings:
        """Also with what follows from the changes, as when they drop a pin of the recipe's."""
        now, bare = self.target.settings, {name.removeprefix(PREFIX): value for name, value in changes.items()}
        recipe, context = {"recipe": now.recipe, "model": now.model}, {"folder": self.target.folder}
        try:
            plain, changed = (vars(Settings.model_validate(each, context=context)) for each in (recipe, recipe | bare))
        except ValidationError as error:
            first = error.errors()[0]
            raise Unsuitable(f"{PREFIX}{''.join(map(str, first['loc'][:1]))}: {first['msg']}.") from None
        return now.model_copy(update={name: new for name, new in changed.items() if name in bare or new != plain[name]})

    def lay_over(self, name: str, base: Changes) -> Changes:
        """The changes to the incumbent that this candidate makes together with `base`."""
        candidate, before = self.candidates[name], self.settings(base)
        for setting, patterns in candidate.when.items():
            if not any(fnmatchcase(str(before.public()[setting]).lower(), each.lower()) for each in patterns):
                raise Unsuitable(f"It does not apply where {setting} is {before.public()[setting]}.")
        if candidate.changes_answers and name not in self.asked_for:
            raise Unsuitable(f"It changes answers. To try it, add --also {name}.")
        changes = base | self._resolved(self._lines_of(candidate.recipe) | candidate.settings, before)
        after = self.settings(changes)
        if after == before:
            raise Unsuitable("It would change nothing.")
        for setting, remedy in contradictions.find(after, self.target.folder, self.target.server):
            raise Unsuitable(f"Its settings are refused. {PREFIX}{setting}: {remedy}.")
        for setting in list(changes):  # keeps only those that make a difference
            fewer = {other: value for other, value in changes.items() if other != setting}
            changes = fewer if self.settings(fewer) == after else changes
        return changes

    def _lines_of(self, recipe: str | None) -> Changes:
        if recipe is None:
            return {}
        if recipe not in recipes.available(self.target.folder):
            raise Unsuitable(f"There is no recipe {recipe}.")
        lines = recipes.stack(recipe, self.target.folder)[-1].lines
        return {name: value for name, value in lines.items() if name in KNOBS}

    def _resolved(self, wanted: Changes, before: Settings) -> Changes:
        if wanted.get(STREAMS) == "streams":
            wanted[STREAMS] = max(self.streams, before.max_num_seqs)
        if wanted.get(MODEL, before.model) != before.model:  # clients go on sending the name that they know
            wanted = {"spark_model_revision": "main", "spark_served_model_name": before.served_model_name} | wanted
        if EXTRA_ARGS in wanted:
            wanted[EXTRA_ARGS] = [*before.extra_args, *self.settings({EXTRA_ARGS: wanted[EXTRA_ARGS]}).extra_args]
            if masked(wanted[EXTRA_ARGS]) != wanted[EXTRA_ARGS]:
                raise Unsuitable(f"{EXTRA_ARGS} holds a secret, which a recipe would show.")
        return wanted


def read(path: Path, asked_for: Collection[str] = ()) -> dict[str, Candidate]:
    document = yaml_file.read(path)
    if document.keys() - {"format", "knobs"} or str(document.get("format", 1)) != "1" or "knobs" not in document:
        raise BadInput(f"{path}: write `format: 1` and `knobs:`, and nothing else. See docs/reference/tune.md.")
    found: dict[str, Candidate] = {}
    for knob, _ in _mappings(document["knobs"], document.where["knobs"]):
        for name, where in _mappings(document["knobs"][knob], document["knobs"].where[knob]):
            if name in found or name == INCUMBENT or not name.isprintable():
                raise BadInput(f"{where}: {shown(name)!r}: give each candidate a plain name of its own.")
            found[name] = _candidate(knob, document["knobs"][knob][name], where)
    if len(found) > MOST_CANDIDATES:
        raise BadInput(f"{path}: it has over {MOST_CANDIDATES} candidates, and each costs a start. Keep fewer.")
    if unknown := [name for name in asked_for if name not in found]:
        optional = ", ".join(name for name, each in found.items() if each.changes_answers) or "none"
        raise BadInput(f"--also {unknown[0]}: no such candidate. Those that have to be asked for are: {optional}.")
    return found


def _mappings(parent: object, where: str) -> Iterator[tuple[str, str]]:
    if not (isinstance(parent, Located) and parent):
        raise BadInput(f"{where}: write one or more `NAME:` lines under this, each with its own keys.")
    for name, value in parent.items():
        if not isinstance(value, Located):
            raise BadInput(f"{parent.where[name]}: {shown(name)}: write `key: value` lines under this.")
        yield name, parent.where[name]


def _candidate(knob: str, written: Located, where: str) -> Candidate:
    for key, value in written.items():
        if not isinstance(value, KEYS.get(key, ())):
            kinds = "settings and when (mappings), recipe (a name) and changes_answers (true or false)"
            raise BadInput(f"{written.where[key]}: {shown(key)}: a candidate has only {kinds}.")
    if not (written.get("settings") or written.get("recipe")):
        raise BadInput(f"{where}: this candidate changes nothing. Give it settings or a recipe.")
    settings, when = written.get("settings", Located()), written.get("when", Located())
    _check_names(settings, KNOBS)
    _check_names(when, [*KNOBS, "spark_platform", "spark_recipe"])
    patterns = {name: list(map(str, value if isinstance(value, list) else [value])) for name, value in when.items()}
    return Candidate(knob, dict(settings), patterns, written.get("recipe"), written.get("changes_answers", False))


def _check_names(lines: Located, known: list[str]) -> None:
    for name, value in lines.items():
        remedy = "give it a value" if value is None else misread(value)
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1, cutoff=0.85)
            remedy = "this is no setting that can be tuned. " + (f"Did you mean {close[0]}" if close else "Remove it")
        if remedy:
            raise BadInput(f"{lines.where[name]}: {shown(name)}: {remedy}.")
