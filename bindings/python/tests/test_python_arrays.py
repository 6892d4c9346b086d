"""What goes into a model and comes out: without a copy where that can be, and with advice where it is wrong."""

import array
import gc
import weakref

import ml_dtypes
import numpy as np
import pytest
from onnx import helper

from binding import cameo_onnx
from support import noise, parse


def model_of(text, **options):
    return cameo_onnx.Model(parse(text).SerializeToString(), **options)


def identity(dtype):
    graph = helper.make_graph(
        [], "g", *[[helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), None)]] * 2
    )
    return cameo_onnx.Model(helper.make_model(graph).SerializeToString())


NEG = model_of("g (float[N, 3] input_ids) => (y) { y = Neg(input_ids) }")
X = noise(4, 3)


class OnlyDlpack:
    """As a PyTorch tensor."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.mark.parametrize(
    "wrap", [lambda x: x, memoryview, OnlyDlpack, np.ma.asarray], ids=["ndarray", "buffer", "dlpack", "subclass"]
)
def test_an_input_is_read_in_place(wrap):
    x, session = X.copy(), NEG.session()
    session.run({"input_ids": wrap(x)})
    x += 1
    np.testing.assert_array_equal(session.run({})["y"], -x)


def unaligned(x):
    copy = np.frombuffer(bytearray(x.nbytes + 1), x.dtype, offset=1).reshape(x.shape)
    copy[...] = x
    return copy


def field_of_records(x):
    records = np.zeros(x.shape, [("value", x.dtype), ("flag", np.uint8)])
    records["value"] = x
    return records["value"]


LAYOUTS = {
    "transposed": np.asfortranarray(X),
    "reversed": X[::-1, ::-1],
    "every other row": X[::2],
    "one reversed row": X[::-1][:1],
    "broadcast": np.broadcast_to(X[0], (5, 3)),
    "empty": X[:0],
    "big-endian": X.astype(">f4"),
    "unaligned": unaligned(X),
    "field": field_of_records(X),
    "lists": X.tolist(),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_is_read_rightly(layout):
    np.testing.assert_array_equal(
        NEG.run({"input_ids": LAYOUTS[layout]})["y"], -np.float32(LAYOUTS[layout]), strict=True
    )


@pytest.mark.parametrize(
    "dtype", [*"?bBhHiIqQefdFD", ml_dtypes.bfloat16, ml_dtypes.float8_e5m2, ml_dtypes.int4, ml_dtypes.uint2]
)
@pytest.mark.parametrize("shape", [(), (0,), (5, 3)])
def test_every_element_type_comes_back(dtype, shape):
    x = (np.arange(int(np.prod(shape))) % 4).astype(dtype).reshape(shape).T
    y = identity(dtype).run({"x": x})["x"]
    assert (y.dtype, y.shape, y.tobytes()) == (x.dtype, x.shape, x.tobytes()) and y.flags.writeable


@pytest.mark.parametrize(
    "x", [["é\0", ""], np.array(["é\0b", ""]), np.array([b"a", b""]), np.array(["\udcff", "b"], object)]
)
def test_strings_of_any_form_come_back_as_str(x):
    y = identity(object).run({"x": x})["x"]
    assert y.dtype == object and y.tolist() == [text.decode() if isinstance(text, bytes) else text for text in x]


def test_the_standard_librarys_arrays_are_buffers():
    assert identity(np.int32).run({"x": array.array("i", [1, 2])})["x"].tolist() == [1, 2]


def test_an_output_outlives_later_runs_and_its_model():
    model = model_of("g (float[N] x) => (y) { y = Neg(x) }")
    kept = [model.run({"x": np.full(1 << 16, value, np.float32)})["y"] for value in range(4)]
    del model
    gc.collect()
    assert [(y.min(), y.max(), y.flags.owndata) for y in kept] == [(-value, -value, False) for value in range(4)]
    assert np.from_dlpack(kept[1]).ctypes.data == kept[1].ctypes.data


def test_a_run_lets_go_of_its_inputs_even_if_it_fails():
    x = X.copy()
    watcher = weakref.ref(x)
    NEG.run({"input_ids": x})
    with pytest.raises(LookupError):
        NEG.run({"input_ids": x, "other": x})
    del x
    gc.collect()
    assert watcher() is None
    with pytest.raises(cameo_onnx.FailedPreconditionError, match='"input_ids".* is not set'):
        NEG.run({})


@pytest.mark.parametrize(
    ("inputs", "reason", "advice"),
    [
        ({"input_ids": np.float64(X)}, "type_mismatch", r'given float64.*np.asarray\(x, "float32"\)'),
        ({"input_ids": X[0]}, "shape_mismatch", r"add a batch dim of 1 in front, with x\[None\]"),
        ({"inptu_ids": X}, "input_not_found", 'did you mean "input_ids"'),
        ({"input_ids": [[1, 2, 3], [4]]}, "shape_mismatch", 'the input "input_ids": the lists are not a tensor'),
        ({"input_ids": np.array([object()])}, "type_mismatch", "expected str or bytes, but found object"),
        ({"input_ids": np.zeros(3, "M8[s]")}, "type_mismatch", "no element type for NumPy's datetime64"),
    ],
)
def test_wrong_input_says_what_to_do(inputs, reason, advice):
    with pytest.raises(cameo_onnx.CameoError, match=advice) as caught:
        NEG.run(inputs)
    assert caught.value.reason == reason


def test_a_picture_with_its_channels_last_is_recognized():
    with pytest.raises(ValueError, match="channels come before the height and width"):
        model_of("g (float[N, 3, 8, 8] x) => (y) { y = Neg(x) }").run({"x": noise(1, 8, 8, 3)})


@pytest.mark.parametrize("numbers", [[1.5], [300], [-1]])
def test_a_list_never_loses_a_value_to_the_inputs_type(numbers):
    with pytest.raises(cameo_onnx.InvalidArgumentError, match="float64|does not fit"):
        identity(np.uint8).run({"x": numbers})


def test_a_name_is_never_cut_at_a_nul():
    with pytest.raises(ValueError, match="has a NUL"):
        NEG.run({"input_ids\0x": X})
