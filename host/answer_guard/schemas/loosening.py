"""Takes out of a schema what the grammar engine would refuse or misread. The finished answer is checked against it."""

import re
from typing import Any

UNENFORCED = ("uniqueItems", "contains", "minContains", "maxContains")
# After any number of escaped characters: a look around, a flag, a word boundary, a class of Unicode, a back reference.
BEYOND_XGRAMMAR = re.compile(r"(?:\\.|[^\\])*?(?:\(\?(?:<?[=!]|[a-zA-Z])|\\[bBpPkAZz1-9])", re.DOTALL)
NAMED_SCHEMAS = ("properties", "patternProperties", "$defs", "definitions")
NOT_SCHEMAS = ("const", "enum", "default", "examples")


def loosened(schema: Any) -> Any:
    if isinstance(schema, list):
        return list(map(loosened, schema))
    if not isinstance(schema, dict):
        return schema
    kept: dict[str, Any] = {}
    for keyword, value in schema.items():
        if keyword in UNENFORCED or (keyword == "pattern" and BEYOND_XGRAMMAR.match(str(value))):
            continue
        if keyword in NAMED_SCHEMAS and isinstance(value, dict):
            kept[keyword] = {name: loosened(member) for name, member in value.items()}
        else:
            kept[keyword] = value if keyword in NOT_SCHEMAS else loosened(value)
    if isinstance(kept.get("items"), list):  # a tuple, as zod writes one
        kept["prefixItems"], kept["items"] = kept["items"], kept.pop("additionalItems", False)
    return kept
