"""A host's other variables, for the user's own roles. Each is decrypted and resolved only when it is read."""

from collections.abc import Iterator, Mapping

from sparkwright.errors import Failure
from sparkwright.inventory import connection
from sparkwright.inventory.variables import Variables
from sparkwright.settings.values import Unreadable, shown

SHARED = ("ansible_host", "ansible_user", "ansible_port")


class OwnVariables(Mapping[str, object]):
    """Leaves out the kit's settings and passwords, and names that pyinfra would take for its own arguments."""

    def __init__(self, variables: Variables) -> None:
        self._variables = variables
        withheld = {*connection.KNOWN_NAMES, *connection.PYINFRA_ONLY} - set(SHARED)
        self._names = [name for name in variables if name not in withheld and not name.startswith("_")]

    def __getitem__(self, name: str) -> object:
        if name not in self._names:
            raise KeyError(name)
        variable = self._variables.get(name)
        if isinstance(variable.value, Unreadable):
            raise Failure(f"{variable.where}: {shown(name)}: {variable.value.remedy}.")
        return variable.value

    def __iter__(self) -> Iterator[str]:
        """What cannot be resolved stops only a role that asks for it by name."""
        return (name for name in self._names if not isinstance(self._variables.get(name).value, Unreadable))

    def __len__(self) -> int:
        return sum(1 for _ in self)
