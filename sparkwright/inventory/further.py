"""The settings of a host's further servers: the box's from the inventory, and all others from each one's recipe."""

from collections.abc import Mapping
from pathlib import Path

from host.contract.servers import Server
from sparkwright.errors import BadInput
from sparkwright.inventory import contradictions, validation
from sparkwright.purpose import Purpose
from sparkwright.settings import OF_THE_BOX, PREFIX, Settings, recipes

ALSO_SERVE = f"{PREFIX}also_serve"


def settings_of(main: Settings, folder: Path, where: Mapping[str, str], purpose: Purpose) -> dict[Server, Settings]:
    if purpose is Purpose.RESCUE or not main.also_serve:  # those commands ask the host which servers it has
        return {}
    line, found = where[ALSO_SERVE], {}
    if main.cluster:
        raise BadInput(f"{line}: {ALSO_SERVE}: a cluster serves one model. Serve these on another Spark.")
    taken = {main.served_model_name}
    for name in main.also_serve:
        found[Server(name)] = settings = _of_recipe(Server(name), main, folder, line, purpose)
        if settings.served_model_name in taken:
            raise BadInput(
                f"{line}: {ALSO_SERVE}: {name} and another server are both known as {settings.served_model_name}. "
                f"Give the recipe {name} its own spark_model or spark_served_model_name."
            )
        taken.add(settings.served_model_name)
    return found


def _of_recipe(server: Server, main: Settings, folder: Path, line: str, purpose: Purpose) -> Settings:
    stack = recipes.stack(server.name, folder, f"{line}: {PREFIX}also_serve")
    validation.of_recipe(stack, folder)
    stated = {name: at for recipe in stack for name, at in recipe.lines.where.items()}
    if f"{PREFIX}model" not in stated:
        raise BadInput(f"{line}: {ALSO_SERVE}: {server.name} names no model. Write a recipe that sets spark_model.")
    own = Settings.model_validate({"recipe": server.name}, context={"folder": folder})
    settings = own.model_copy(update={name: getattr(main, name) for name in OF_THE_BOX})
    mistakes = {
        name: "all servers of a host share this setting. Set it in the inventory"
        for name in OF_THE_BOX
        if PREFIX + name in stated and getattr(own, name) != getattr(main, name)
    }
    if purpose is Purpose.DEPLOY:
        mistakes |= dict(contradictions.find(settings, folder, server))
    if mistakes:
        raise validation.refusal(mistakes, stated, f"{line}: for {server.name}")
    return settings
