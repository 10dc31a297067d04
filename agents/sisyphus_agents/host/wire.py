"""What a host and its clients send each other: frames of a small head and a body, both JSON."""

import asyncio
import functools
import json
import operator
import os
import struct
from collections.abc import Hashable
from pathlib import Path
from types import GenericAlias
from typing import Any, Literal, TypeVar, cast, get_args

import msgspec

from sisyphus_agents import __version__
from sisyphus_agents.config.options import Options
from sisyphus_agents.protocol.commands import Command
from sisyphus_agents.protocol.data import Data, Tagged, kinds_of
from sisyphus_agents.protocol.events import EVERY_KIND, Event
from sisyphus_agents.protocol.queries import Query

T = TypeVar("T")
_SIZES = struct.Struct(">II")


class Hello(Data, frozen=True):
    """The head of a host's first frame. Its form never changes, so that any version can name another."""

    version: str
    pid: int
    refusal: str = ""


class Control(Tagged, frozen=True):
    pass


class Open(Control, frozen=True):
    """Opens the session of the request's options."""

    may_attach: bool  # else one that is open elsewhere is refused


class Attach(Control, frozen=True):
    answers: bool  # a person is there, who can be asked


class Follow(Control, frozen=True):
    """Is answered again and again, with a batch of events."""

    after: int


class Ping(Control, frozen=True):
    pass


class Cancel(Control, frozen=True):
    request: int


class Leave(Control, frozen=True):
    stop: bool  # a running turn


class Opened(Data, frozen=True):
    id: str
    opened_at: int = 0  # the last event from before this client came
    elsewhere: bool = False  # another host has it


class Request(Data, frozen=True):
    id: int
    options: Options | None = None


class Response(Data, frozen=True):
    id: int
    fault: Literal["", "refusal", "setup", "usage", "internal"] = ""  # the body is then its message
    more: bool = False
    # The session, as this was sent:
    seq: int = 0
    in_turn: bool = False
    cost: float | None = 0.0


def hello(refusal: str = "") -> bytes:
    return frame(Hello(__version__, os.getpid(), refusal), None)


def frame(head: object, body: object) -> bytes:
    first, second = _encode(head), _encode(body)
    return _SIZES.pack(len(first), len(second)) + first + second


async def read_frame(reader: asyncio.StreamReader) -> tuple[bytes, bytes]:
    """Raises EOFError or OSError once the other side has gone."""
    first, second = _SIZES.unpack(await reader.readexactly(_SIZES.size))
    return await reader.readexactly(first), await reader.readexactly(second)


def decode(data: bytes, kind: type[T]) -> T:
    """Raises ValueError."""
    try:
        value: T = _decoder(cast(Hashable, kind)).decode(data)
    except msgspec.DecodeError:  # a file name that is not UTF-8, which only the standard decoder takes
        value = msgspec.convert(json.loads(data), _concrete(kind), dec_hook=_path)
    return value


def decode_message(data: bytes) -> Control | Command | Query[Any]:
    return cast(Control | Command | Query[Any], decode(data, Tagged))


def answer_type(query: type[Query[T]]) -> type[T]:
    kind: type[T] = get_args(vars(query)["__orig_bases__"][0])[0]
    return kind


def _encode(value: object) -> bytes:
    try:
        return msgspec.json.encode(value, enc_hook=os.fspath)
    except UnicodeEncodeError:
        return json.dumps(msgspec.to_builtins(value, enc_hook=os.fspath)).encode()


@functools.cache
def _decoder(kind: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(_concrete(kind), dec_hook=_path)


def _concrete(kind: Any) -> Any:
    if kind is Tagged:
        return functools.reduce(operator.or_, [*kinds_of(Control), *kinds_of(Command), *kinds_of(Query)])
    return GenericAlias(list, functools.reduce(operator.or_, EVERY_KIND)) if kind == list[Event] else kind


def _path(kind: type, value: str) -> Path:
    return Path(value)
