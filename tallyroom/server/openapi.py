"""The OpenAPI description, with its schemas drawn from the types that the server itself uses."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import msgspec

from aggregator.board.documents import ContestPlaces, RegionResults, Results
from aggregator.board.public_log import PublicLog
from aggregator.results.outcome import ContestResult
from ballotbox.api.messages import (
    BatchName,
    BatchResult,
    ElectionInfo,
    ReceiptQuery,
    Resends,
    Result,
    TokenInfo,
    VoteForms,
)
from ballotbox.election.contests import kind_of
from ballotbox.election.definition import Definition
from tallyroom.server.exact_tally import FORMS
from tallyroom_kit.errors import Problem

_REFERENCE = "#/components/schemas/{name}"
_PROBLEMS = {
    400: "The body is not JSON",
    401: "The credential is missing, wrong or revoked",
    403: "The polls are not open, or the key is not for this region",
    404: "There is no such thing",
    413: "The body is too large",
    422: "A field is wrong",
    503: "Unknown: send it again",
}
_TEXT = {"type": "string"}
_STATUS = {"type": "object", "properties": {"status": _TEXT, "receipt": _TEXT}, "required": ["status"]}
_BEARER: list[dict[str, list[str]]] = [{"bearer": []}]
_WRITE_PROBLEMS = (400, 401, 403, 413, 422, 503)


def _ref(shape: type | str) -> dict[str, str]:
    return {"$ref": _REFERENCE.format(name=shape if isinstance(shape, str) else shape.__name__)}


def _json(summary: str, shape: type | str) -> dict[str, Any]:
    return {"description": summary, "content": {"application/json": {"schema": _ref(shape)}}}


def _other(summary: str, media_type: str) -> dict[str, Any]:
    return {"description": summary, "content": {media_type: {"schema": {"type": "string"}}}}


def _operation(summary: str, answers: dict[int, Any], *problems: int, **more: object) -> dict[str, Any]:
    answers = answers | {status: _json(_PROBLEMS[status], Problem) for status in problems}
    return {
        "summary": summary,
        "responses": {str(status): answer for status, answer in answers.items()},
        **more,
    }


def _post(summary: str, body: type, answers: dict[int, Any]) -> dict[str, Any]:
    request = _json(summary, body) | {"required": True}
    return {"post": _operation(summary, answers, *_WRITE_PROBLEMS, requestBody=request, security=_BEARER)}


def _get(
    summary: str,
    answer: Any,
    *problems: int,
    parameter: str | None = None,
    query: Sequence[dict[str, Any]] = (),
) -> dict[str, Any]:
    named = (
        [{"name": parameter, "in": "path", "required": True, "schema": {"type": "string"}}]
        if parameter
        else []
    )
    return {"get": _operation(summary, {200: answer}, *problems, parameters=[*named, *query])}


def _query(name: str, values: list[str]) -> dict[str, Any]:
    return {"name": name, "in": "query", "schema": {"type": "string", "enum": values}}


def _fit_vote(schema: dict[str, Any], definition: Definition) -> None:
    """Adds what the type cannot know: this election's contests, and which fields it cannot do without."""
    fields, contests = schema["properties"], {}
    for contest in definition.contests:
        marks = {"type": "array", "items": _TEXT}
        summary = (
            f"{contest.name}: up to {kind_of(contest).slots(contest)} of {', '.join(contest.candidate_ids)}"
        )
        contests[contest.id] = {
            "description": summary + ", write-in:NAME" * contest.write_ins,
            "anyOf": [_TEXT, marks],
        }
    fields["choices"] = {"type": "object", "properties": contests, "additionalProperties": False}
    schema["description"] = "One ballot. A voter token fixes who votes and where, and a log-in fixes who."
    schema["required"] = ["request_id"] * (definition.votes_per_voter > 1)
    if definition.only_contest:
        schema["oneOf"] = [{"required": ["candidate"]}, {"required": ["choices"]}]
    else:
        del fields["candidate"]
        schema["required"].append("choices")


def _tally_schema(definition: Definition) -> dict[str, Any]:
    number = {"type": "integer"}
    place = {level: {"type": ["string", "null"]} for level in _levels(definition)}
    row = {**place, "contest": _TEXT, "candidate": _TEXT, "votes": number}
    fields = {
        "total": number,
        "final": {"type": "boolean"},
        "contests": {"type": "object", "additionalProperties": _ref(ContestResult)},
        "candidates": {"type": "object", "additionalProperties": number},
        "rows": {"type": "array", "items": {"type": ["object", "array"], "properties": row}},
    }
    return {
        "type": "object",
        "properties": fields,
        "anyOf": [{"required": ["total", "final", "contests"]}, *({"required": [form]} for form in FORMS)],
    }


def _levels(definition: Definition) -> list[str]:
    return [field for field in definition.places.levels[:2] if field]


def openapi(definition: Definition) -> dict[str, Any]:
    forms = VoteForms(definition.places)
    shapes = [
        forms.vote,
        forms.batch,
        Results,
        RegionResults,
        ContestPlaces,
        ContestResult,
        PublicLog,
        Result,
        BatchResult,
        Resends,
        Problem,
        ElectionInfo,
        ReceiptQuery,
        TokenInfo,
    ]
    _, schemas = msgspec.json.schema_components(shapes, ref_template=_REFERENCE)
    _fit_vote(schemas[forms.vote.__name__], definition)
    places, contest = definition.places, _query("contest", list(definition.layout.positions))
    by = [_query("by", levels)] if (levels := _levels(definition)) else []
    region = [_query(places.region_field, list(places.regions))] if places.region_field else []
    exact = {200: _json("Every vote that was acknowledged before the request", "Tally")}
    read_tally = _operation(
        "The exact tally, with a reader key",
        exact,
        401,
        404,
        422,
        503,
        security=_BEARER,
        parameters=[contest, *by, _query("view", list(FORMS))],
    )
    vote_answers = {
        201: _json("Stored", Result),
        200: _json("Stored earlier, by the same request", Result),
        409: _json("The voter has no ballot left, or another with this request_id", Result),
    }
    recorded = _json("Recorded", "Status")
    receipt_query = _json("The receipt", ReceiptQuery) | {"required": True}
    check_receipt = _operation(
        "Check a receipt", {200: recorded}, 400, 404, 413, 503, requestBody=receipt_query
    )
    token_info = _json("It is a token of this election", TokenInfo)
    check_token = _operation(
        "Check a voter token or a log-in",
        {200: token_info},
        401,
        422,
        503,
        security=_BEARER,
        parameters=region,
    )
    return {
        "openapi": "3.1.0",
        "info": {"title": "Tallyroom", "version": version("tallyroom")},
        "paths": {
            "/v1/votes": _post(
                "Cast a vote, with a station key, a voter token or a log-in", forms.vote, vote_answers
            ),
            "/v1/votes/batch": _post(
                "Cast up to 10,000 votes, with a station key",
                forms.batch,
                {200: _json("A result for each vote, in order", BatchResult)},
            ),
            "/v1/votes/resends": _post(
                "Ask which of these votes would be resends, and store nothing",
                forms.batch,
                {200: _json("An answer for each vote, in order", Resends)},
            ),
            "/v1/batches": _post(
                "Tie the content of a batch of anonymous ballots to its name",
                BatchName,
                {200: _json("The name that this content first came under", BatchName)},
            ),
            "/v1/receipts": {"post": check_receipt},
            "/v1/receipts/{receipt}": _get(
                "Check a receipt, in a path that proxies may log", recorded, 404, 503, parameter="receipt"
            ),
            "/v1/token": {"get": check_token},
            "/v1/tally": {"get": read_tally},
            "/v1/election": _get("The election", _json("Its name, phase, times and contests", ElectionInfo)),
            "/v1/results": _get("The board", _json("Turnout only while it is embargoed", Results)),
            "/v1/results/stream": _get(
                "The board at each change", _other("Server-sent events", "text/event-stream"), 503
            ),
            "/v1/results/{state}": _get(
                "One contest in a region and its localities: the first, or that of ?contest=ID",
                _json("Small places are merged", RegionResults),
                404,
                503,
                parameter="state",
                query=[contest],
            ),
            "/v1/results/contests/{contest}": _get(
                "One contest by place",
                _json("Small places are merged", ContestPlaces),
                404,
                503,
                parameter="contest",
            ),
            "/v1/log": _get("The administrative acts", _json("Oldest first", PublicLog)),
            "/": _get("The results page", _other("The page", "text/html")),
            "/vote": _get("The ballot page", _other("The page", "text/html")),
            "/healthz": _get("Whether the process is alive", _json("Alive", "Status")),
            "/readyz": _get("Whether it can reach the store", _json("Ready", "Status"), 503),
            "/metrics": _get(
                "Prometheus metrics, unless they have a port of their own",
                _other("Metrics", "text/plain"),
                404,
            ),
            "/openapi.json": _get(
                "This description", {"description": "OpenAPI 3.1", "content": {"application/json": {}}}
            ),
        },
        "components": {
            "schemas": schemas | {"Status": _STATUS, "Tally": _tally_schema(definition)},
            "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}},
        },
    }
