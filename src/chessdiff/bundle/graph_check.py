"""Make sure that an ONNX graph is all in its own bytes: it names no other file, and no code to load.

This walks the protobuf itself, since importing `onnx` would take longer than rating a puzzle.
"""

from collections.abc import Iterator
from contextlib import suppress

# The fields of onnx.proto, by number, through which a model can hold a node or a tensor.
_HOLDS = {
    "model": {7: "graph", 20: "training", 25: "function"},
    "training": {1: "graph", 2: "graph"},
    "function": {7: "node", 11: "attribute"},
    "graph": {1: "node", 5: "tensor", 15: "sparse"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse", 23: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
    "tensor": {},
}
_GRAPH = 7  # of a model
_NAMED_BY = {"node": (7, 4), "function": (10, 1)}  # the fields with an operator's domain and name
_EXTERNAL_DATA, _DATA_LOCATION = 13, 14  # of a tensor
_BUILT_IN = {"", "ai.onnx", "ai.onnx.ml", "com.microsoft"}
_LOADS_CODE = {"EPContext", "PythonOp", "PythonOpGrad"}
_DAMAGED = "it is not a whole ONNX model"


def is_graph(content: bytes) -> bool:
    """Whether onnxruntime might take these bytes for a model, in ONNX's format or its own."""
    with suppress(ValueError):
        if _GRAPH in {number for number, _ in _fields(memoryview(content))}:
            return True
    return content[4:8] == b"ORTM"


def check_graph(content: bytes) -> None:
    """Raise `ValueError`, with the cause, unless this is a self-contained ONNX model."""
    if content[4:8] == b"ORTM" or not is_graph(content):
        raise ValueError(_DAMAGED)
    operators: dict[str, set[tuple[str, str]]] = {kind: set() for kind in _NAMED_BY}
    pending = [("model", memoryview(content))]
    while pending:
        kind, message = pending.pop()
        holds, strings = _HOLDS[kind], {}
        for number, value in _fields(message):
            if kind == "tensor" and (number == _EXTERNAL_DATA or (number == _DATA_LOCATION and value)):
                raise ValueError("weights in a separate file are unsupported, since no hash covers them")
            if isinstance(value, memoryview):
                strings[number] = value
                if number in holds:
                    pending.append((holds[number], value))
        if kind in _NAMED_BY:
            domain, name = (str(strings.get(number, b""), "utf-8", "replace") for number in _NAMED_BY[kind])
            operators[kind].add((domain, name))
    for domain, name in sorted(operators["node"]):
        if name in _LOADS_CODE or not (domain in _BUILT_IN or (domain, name) in operators["function"]):
            raise ValueError(f"the operator {name!r} of {domain!r} needs code from outside onnxruntime")


def _fields(message: memoryview) -> Iterator[tuple[int, int | memoryview]]:
    """Each number and value, but for floats and what is in groups, which ONNX's readers skip."""
    at = groups = 0
    while at < len(message) and groups >= 0:
        tag, at = _varint(message, at)
        number, wire = divmod(tag & 0xFFFFFFFF, 8)  # protobuf drops the higher bits
        if wire in (0, 2):
            value, at = _varint(message, at)
            if not groups:
                yield number, message[at : at + value] if wire else value
            at += value if wire else 0
        elif wire in (1, 5):
            at += 8 if wire == 1 else 4
        elif wire in (3, 4):
            groups += 1 if wire == 3 else -1
        else:
            raise ValueError(_DAMAGED)
    if at != len(message) or groups:
        raise ValueError(_DAMAGED)


def _varint(message: memoryview, at: int) -> tuple[int, int]:
    """A number, and where the next thing starts."""
    if at < len(message) and message[at] < 128:
        return message[at], at + 1
    value = 0
    for n, byte in enumerate(message[at : at + 10]):
        value |= (byte & 127) << 7 * n
        if byte < 128:
            return value, at + n + 1
    raise ValueError(_DAMAGED)
