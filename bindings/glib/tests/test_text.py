from pathlib import Path

import numpy as np
import pytest
from gi.repository import Cameo, GLib

from support import FLOAT32, Pending, build, graph, listed, refused

PATH = Path(__file__).with_name("tokenizer.json")
TOKENIZER = Cameo.Tokenizer.new(str(PATH))


def test_text_becomes_ids_and_back() -> None:
    pending = Pending()
    Cameo.Tokenizer.load_async(str(PATH), None, None, pending)
    from_bytes = Cameo.Tokenizer.new_from_bytes(GLib.Bytes.new(PATH.read_bytes()))
    for tokenizer in (TOKENIZER, from_bytes, Cameo.Tokenizer.load_finish(pending.wait())):
        (ids,) = listed(tokenizer.encode("carving a camée").get_tensor("input_ids"))
        assert (ids, tokenizer.decode(ids)) == ([2, 4, 5, 6, 7, 3], "carving a camée")
    assert (TOKENIZER.get_n_pieces(), TOKENIZER.get_piece(5), TOKENIZER.get_id("camée")) == (8, "##ing", 7)


def test_a_batch_of_pairs() -> None:
    encoding = TOKENIZER.encode_batch(["a", "carving"], ["a", "a"])
    assert listed(encoding.get_tensor("input_ids")) == [[2, 6, 3, 6, 3, 0], [2, 4, 5, 3, 6, 3]]
    with refused(Cameo.Error.INVALID_ARGUMENT, "1 second texts"):
        TOKENIZER.encode_batch(["a", "a"], ["a"])
    with refused(Cameo.Error.NOT_FOUND):
        encoding.get_tensor("words")


def test_only_the_options_that_were_set_override_the_file() -> None:
    options = Cameo.TokenizerOptions(pad_to=8, padding_side=Cameo.Side.LEFT, pad_token="[UNK]", first_token=None)
    assert listed(TOKENIZER.with_options(options).encode("a " * 9).get_tensor("input_ids")) == [
        [1, 1, 2, 6, 6, 6, 6, 3]
    ]
    assert TOKENIZER.encode_batch(["a " * 9, "a"]).get_truncated_counts() == [5, 0]
    options.props.max_length = 0
    assert Cameo.Tokenizer.new(str(PATH), options).encode("a " * 9).get_tensor("input_ids").get_shape() == [1, 11]
    with refused(Cameo.Error.INVALID_ARGUMENT, "pad_token"):
        TOKENIZER.with_options(Cameo.TokenizerOptions(pad_token="nothing"))


def test_a_decoder_takes_ids_one_by_one() -> None:
    decoder = Cameo.Decoder.new(TOKENIZER)
    with refused(Cameo.Error.OUT_OF_RANGE):
        decoder.push([-1])
    assert "".join(decoder.push([id_]) for id_ in (4, 8, 5, 6)) + decoder.finish() == "carving a"


def test_an_encoding_feeds_a_model_whose_output_is_pooled() -> None:
    inputs = {"input_ids": (Cameo.DataType.INT32, [-1, -1]), "table": (FLOAT32, [8, 2])}
    model = build(graph(inputs, ["tokens = Gather table input_ids"], ["tokens"]))
    encoding, inputs = TOKENIZER.encode_batch(["a", "a a"]), Cameo.Inputs()
    with refused(Cameo.Error.FAILED_PRECONDITION, '"table"'):
        model.run(encoding)
    inputs.set_encoding(encoding)
    inputs["table"] = np.array([[n, 4] for n in range(8)], np.float32)
    tokens = model.run(inputs)["tokens"]
    pooled = tokens.pool(encoding.get_tensor("attention_mask"), Cameo.Pooling.LAST)
    assert listed(pooled) == [[3, 4], [3, 4]]
    assert pooled.normalize().to_numpy() == pytest.approx(np.array([[0.6, 0.8]] * 2))
