"""A program on pydantic-ai: `API OUTPUT`. It prints the tool's arguments and the agent's answer."""

import json
import sys
from decimal import Decimal

from pydantic import BaseModel, Field
from pydantic_ai import Agent, NativeOutput


class Place(BaseModel):
    room: str
    floor: int


class Report(BaseModel):
    animal: str
    tags: set[str]
    price: Decimal
    legs: int = Field(multiple_of=2)
    keeper: str


api, output = sys.argv[1:]
agent = Agent(f"{api}:stand-in", output_type=NativeOutput(Report) if output == "native" else Report, retries=0)
calls = []


@agent.tool_plain
def read_sign(place: Place, aloud: bool) -> str:
    calls.append({"place": place.model_dump(), "aloud": aloud})
    return "narwhal"


report = agent.run_sync("Read the sign. [library]").output
print(json.dumps({"calls": calls, "report": report.model_dump(mode="json")}))
