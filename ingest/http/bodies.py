"""Reads and decodes request bodies, within limits of size and time."""

import asyncio
import codecs
import contextlib
import logging
import re
from typing import TypeVar

import msgspec
from aiohttp import web

from ballotbox.api.messages import BATCH_VOTES_MAX, Vote, VoteForms
from ballotbox.election.definition import Definition
from ballotbox.election.layout import CONTESTS_A_BALLOT_MAX, DISTRICTS_A_VOTER_MAX
from tallyroom_kit.errors import Invalid

T = TypeVar("T")
log = logging.getLogger(__name__)
VOTE_BYTES_MAX = 16 << 10
BATCH_BYTES_MAX = 10 << 20  # 10,000 votes with every field at its longest take 8.5 MB.
_ARRIVING_BYTES_MAX = 128 << 20
_ARRIVAL_S = 30
_BYTES_A_MARK = 400
_BATCH_BYTES_A_MARK = 512 << 10
_LONG_BATCH_BYTES_MAX = 32 << 20
_COMMAS_A_VOTE = 30
_COMMAS_MAX = 1_500_000
_ESCAPES = re.compile(rb"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)", re.IGNORECASE)


class _LooseBatch(msgspec.Struct, forbid_unknown_fields=True):
    votes: list[msgspec.Raw]


_LOOSE_BATCH = msgspec.json.Decoder(_LooseBatch)


class Bodies:
    def __init__(self) -> None:
        self._arriving_bytes = 0

    async def read(self, request: web.BaseRequest, bytes_max: int) -> bytes:
        if request.content.is_eof():
            body = request.content.read_nowait()
        else:
            body = await self._wait_for(request, bytes_max)
        if len(body) > bytes_max:
            raise _too_large(bytes_max)
        return body.removeprefix(codecs.BOM_UTF8)

    async def _wait_for(self, request: web.BaseRequest, bytes_max: int) -> bytes:
        if (request.content_length or 0) > bytes_max:
            raise _too_large(bytes_max)
        parts: list[bytes] = []
        size = 0
        try:
            if request.headers.get("Expect", "").lower() == "100-continue" and request.transport:
                request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            async with asyncio.timeout(_ARRIVAL_S):
                while size <= bytes_max and (part := await request.content.readany()):
                    parts.append(part)
                    size += len(part)
                    self._arriving_bytes += len(part)
                    if self._arriving_bytes > _ARRIVING_BYTES_MAX:
                        log.warning("overloaded", extra={"cause": "too many bodies are still arriving"})
                        raise Invalid("unavailable", "the gateway is overloaded: send it again")
        except (OSError, web.RequestPayloadError):
            raise Invalid("incomplete_body", f"the body did not arrive whole within {_ARRIVAL_S} s") from None
        finally:
            self._arriving_bytes -= size
        return b"".join(parts)


def _too_large(bytes_max: int) -> Invalid:
    return Invalid("too_large", f"the body is larger than {bytes_max:,} bytes")


def _decoded(decoder: msgspec.json.Decoder[T], body: bytes | msgspec.Raw) -> T:
    try:
        return decoder.decode(body)
    except msgspec.ValidationError as error:
        raise Invalid("invalid_field", str(error)[:200].replace("`$.", "`")) from None
    except msgspec.DecodeError as error:
        raise Invalid("invalid_json", f"the body is not valid JSON: {error}") from None
    except UnicodeError:
        raise Invalid("invalid_json", "the body is not valid UTF-8") from None
    except RecursionError:
        raise Invalid("invalid_json", "the body is nested too deeply") from None


class VoteDecoder:
    """Decodes one election's votes. The limits on a body grow with the longest ballot that it can have."""

    def __init__(self, definition: Definition) -> None:
        forms, layout = VoteForms(definition.places), definition.layout
        self._vote = msgspec.json.Decoder(forms.vote)
        quickest = [VoteForms(definition.places, quick.shape)] if (quick := definition.quick_choices) else []
        self._batches = [msgspec.json.Decoder(each.batch) for each in (*quickest, forms)]
        lengths = sorted((contest.ranks or contest.seats for contest in definition.contests), reverse=True)
        marks = sum(lengths[:CONTESTS_A_BALLOT_MAX]) - 1 + DISTRICTS_A_VOTER_MAX * bool(layout.districts)
        self.vote_bytes_max = VOTE_BYTES_MAX + marks * _BYTES_A_MARK
        self.batch_bytes_max = min(BATCH_BYTES_MAX + marks * _BATCH_BYTES_A_MARK, _LONG_BATCH_BYTES_MAX)
        self._commas_max = min((_COMMAS_A_VOTE + marks) * BATCH_VOTES_MAX, _COMMAS_MAX)

    def vote(self, body: bytes | msgspec.Raw) -> Vote:
        return _decoded(self._vote, body)

    def batch(self, body: bytes) -> tuple[list[Vote], dict[int, Invalid]]:
        """The votes, and by position the entries that are not shaped like one, which fail alone."""
        # Counted before they all become objects. In valid JSON at most every second byte is one.
        if len(body) > 2 * self._commas_max and body.count(b",") > self._commas_max:
            raise Invalid(
                "too_large",
                f"a batch has at most {BATCH_VOTES_MAX:,} votes and {self._commas_max:,} commas",
            )
        for decoder in self._batches:
            with contextlib.suppress(Invalid):
                return _within_limit(_decoded(decoder, body).votes), {}
        # Half an emoji, as from a cut string, would fail the whole body. As a NUL it fails only its field.
        body = _ESCAPES.sub(lambda match: rb"\u0000" if match[1] else match[0], body)
        votes, errors = [], {}
        for position, entry in enumerate(_within_limit(_decoded(_LOOSE_BATCH, body).votes)):
            try:
                votes.append(self.vote(entry))
            except Invalid as error:
                errors[position] = error.with_traceback(None)
        return votes, errors


def _within_limit(votes: list[T]) -> list[T]:
    if len(votes) > BATCH_VOTES_MAX:
        raise Invalid("too_large", f"a batch has at most {BATCH_VOTES_MAX:,} votes, not {len(votes):,}")
    return votes
