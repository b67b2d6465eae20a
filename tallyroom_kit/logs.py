"""Logs as one JSON object a line, on standard error. No line may quote a request."""

import logging
import re
import traceback
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime

import msgspec

from tallyroom_kit.errors import Invalid, TallyroomError

_STANDARD_FIELDS = frozenset(vars(logging.makeLogRecord({}))) | {"message", "taskName"}
_REPEAT_AFTER_S = 1
_CAUSES_AT_ONCE_MAX = 10
_CHAIN_MAX = 5
_FIGURES = re.compile(r"request id \S+|\d+")
# Python words these from the names of types and functions, never from values.
_ABOUT_CODE = (AttributeError, IndexError, NameError, ImportError, ZeroDivisionError, RecursionError)


def _safe_message(error: BaseException) -> str | None:
    """An exception's message, if it is certain that no voter's text is in it."""
    if isinstance(error, _ABOUT_CODE) or (
        isinstance(error, TallyroomError) and not isinstance(error, Invalid)
    ):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    if type(error) is TypeError:
        return str(error).partition(": ")[0]  # A library may add the value after a colon.
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    return str(error) if frames and str(error) in frames[-1].f_code.co_consts else None


def _described(error: BaseException) -> dict[str, object]:
    frames = traceback.extract_tb(error.__traceback__)
    return {
        "error": type(error).__name__,
        "message": _safe_message(error),
        "code": frames[-1].line if frames else None,
        "trace": [f"{frame.filename}:{frame.lineno} in {frame.name}" for frame in frames],
    }


def _origins(error: BaseException) -> Iterator[BaseException]:
    for _ in range(_CHAIN_MAX):
        if (origin := error.__cause__ or error.__context__) is None:
            return
        yield (error := origin)


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "at": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "pid": record.process,
            "event": str(record.msg).partition("\n")[0],  # Without a library's arguments.
            **{name: value for name, value in vars(record).items() if name not in _STANDARD_FIELDS},
        }
        if record.exc_info and (error := record.exc_info[1]):
            entry |= _described(error)
            if origins := list(map(_described, _origins(error))):
                entry["caused_by"] = origins
        return msgspec.json.encode(entry, enc_hook=str).decode()


class _OncePerSecond(logging.Filter):
    """An outage must not become a flood, and a frequent cause must not hide a rare one."""

    def __init__(self) -> None:
        self._recent: dict[tuple[str, int], dict[object, float]] = {}  # By place in the code, then cause.
        self._left_out: Counter[tuple[str, int]] = Counter()

    def filter(self, record: logging.LogRecord) -> bool:
        source, cause = (record.pathname, record.lineno), _kind_of_cause(record)
        recent = self._recent[source] = {
            known: at
            for known, at in self._recent.get(source, {}).items()
            if abs(record.created - at) < _REPEAT_AFTER_S
        }
        if cause in recent or len(recent) >= _CAUSES_AT_ONCE_MAX:
            self._left_out[source] += 1
            return False
        recent[cause] = record.created
        if left_out := self._left_out.pop(source, 0):
            record.left_out = left_out
        return True


def _kind_of_cause(record: logging.LogRecord) -> object:
    if record.exc_info and (error := record.exc_info[1]):
        return type(error), tuple(line for _, line in traceback.walk_tb(error.__traceback__))
    return _FIGURES.sub("", str(getattr(record, "cause", "")))


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    handler.addFilter(_OncePerSecond())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("tallyroom").setLevel(logging.INFO)
