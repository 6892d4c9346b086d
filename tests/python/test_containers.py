"""Operators on sequences and optionals, given what they cannot take."""

import numpy as np
import pytest

from binding import INVALID_ARGUMENT, OUT_OF_RANGE, RESOURCE_EXHAUSTED
from support import noise, parse, refused, run

DECLARED = "seq(float) s, seq(float) none, float[N, M] x, int64 at, int64[K] sizes, optional(float[2]) maybe"


@pytest.mark.parametrize(
    ("node", "changed", "code", "message"),
    [
        ("SequenceAt(s, at)", {"at": 2}, OUT_OF_RANGE, "index 2"),
        ("SequenceAt(s, sizes)", {}, INVALID_ARGUMENT, "single value"),
        ("SequenceAt(x, at)", {}, INVALID_ARGUMENT, "expected a sequence"),
        ("SequenceAt(s, s)", {}, INVALID_ARGUMENT, "not a tensor"),
        ("SequenceInsert(s, x, at)", {"at": 3}, OUT_OF_RANGE, "index 3"),
        ("SequenceInsert(s, x, at)", {"at": -(2**63)}, OUT_OF_RANGE, "out of range"),
        ("SequenceInsert(s, at)", {}, INVALID_ARGUMENT, "cannot hold int64"),
        ("SequenceInsert(s, maybe)", {}, INVALID_ARGUMENT, "cannot hold an empty optional"),
        ("SequenceConstruct(x, at)", {}, INVALID_ARGUMENT, "input 1 is int64"),
        ("SequenceErase(none)", {}, OUT_OF_RANGE, "size of 0"),
        ("SplitToSequence(x, at)", {"at": 0}, INVALID_ARGUMENT, "must be positive"),
        ("SplitToSequence(x, sizes)", {"sizes": [3, -1]}, INVALID_ARGUMENT, "cannot be split"),
        ("SplitToSequence(x, sizes)", {"sizes": [1, 2]}, INVALID_ARGUMENT, "cannot be split"),
        ("SplitToSequence<axis = 2>(x)", {}, INVALID_ARGUMENT, "axis 2"),
        ("SplitToSequence(x)", {"x": np.empty((2**40, 0), np.float32)}, RESOURCE_EXHAUSTED, "at most"),
        ("ConcatFromSequence<axis = 0>(none)", {}, INVALID_ARGUMENT, "sequence is empty"),
        ("ConcatFromSequence<axis = 0>(s)", {}, INVALID_ARGUMENT, "cannot be joined"),
        ("ConcatFromSequence<axis = 1, new_axis = 1>(s)", {}, INVALID_ARGUMENT, "cannot be joined"),
        ("OptionalGetElement(maybe)", {}, INVALID_ARGUMENT, "optional is empty"),
        ("Optional()", {}, INVALID_ARGUMENT, "neither an input nor"),
        ("Relu(maybe)", {}, INVALID_ARGUMENT, "found an empty optional"),
    ],
)
def test_bad_input_is_refused(node, changed, code, message):
    feeds = {"s": [noise(2, 2), noise(2, 3)], "none": [], "x": noise(2, 3), "at": 0, "sizes": [1, 1], **changed}
    with refused(code, message):
        run(parse(f"g ({DECLARED}) => (y) {{ y = {node} }}"), **feeds)
