"""The JSON schemas of the results routes, for the OpenAPI description."""

from typing import Any

import msgspec

from aggregator.board.components import KINDS, Row
from aggregator.results.figures import Standing

REFERENCE = "#/components/schemas/{name}"


def _ref(shape: type) -> dict[str, str]:
    return {"$ref": REFERENCE.format(name=shape.__name__)}


def result_schemas() -> dict[str, Any]:
    text, flag, moment = (
        {"type": "string"},
        {"type": "boolean"},
        {"type": ["string", "null"], "format": "date-time"},
    )
    heading = {
        "election_id": text,
        "name": text,
        "phase": text,
        "status": {"enum": ["provisional", "final"]},
        "final": flag,
    }
    heading |= {"rehearsal": flag, "embargoed": flag, "total": {"type": "integer"}}

    def schema(**more: Any) -> dict[str, Any]:
        by_candidate = {"type": "object", "additionalProperties": {"type": "integer"}}
        properties = heading | {"candidates": by_candidate} | more
        return {
            "type": "object",
            "properties": properties,
            "required": list(heading),
            "additionalProperties": False,
        }

    components = {name: _ref(shape) for name, (shape, _) in KINDS.items()}
    _, parts = msgspec.json.schema_components([shape for shape, _ in KINDS.values()], ref_template=REFERENCE)
    return parts | {
        "Board": schema(behind=flag, opens_at=moment, closes_at=moment, updated_at=moment, **components),
        "StateResults": schema(
            state=text,
            state_name=text,
            standing=_ref(Standing),
            leaders={"type": "array", "items": text},
            cities={"type": "array", "items": _ref(Row)},
            merged_with={"type": "array", "items": text},
        ),
    }
