"""Models as exporters and converters really write them, and every way of storing weights."""

import os
import stat

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from binding import INVALID_ARGUMENT, NOT_FOUND, UNAVAILABLE, UNIMPLEMENTED, CameoError, Model, model_data
from support import assert_agree, field, field_head, noise, parse, refused, run, run_peer

LARGE = 3000  # elements; such a tensor stays in its file until a model is built
DTYPES = [number for number in TensorProto.DataType.values() if number != TensorProto.UNDEFINED]


def check(model, **feeds):
    assert_agree(run(model, **feeds), run_peer(model, feeds))


def test_dim_names_are_any_text_and_promise_nothing():
    model = parse('g (float["a.b.0", "2*n + 1"] x, float[n, n] z) => (float[unk__7, "a.b.0"] y) { y = MatMul(x, z) }')
    check(model, x=noise(2, 3), z=noise(3, 5))


def test_dims_of_minus_one_are_free():
    model = parse("g (float[-1, -1, 4] x) => (float[-1, -1, 3] y) { y = MatMul(x, w) }", w=noise(4, 3))
    assert Model(model).inferred_dims("y") == [-1, -1, 3]
    check(model, x=noise(2, 5, 4))


def test_wrong_declarations_of_outputs_and_intermediates_are_not_believed():
    model = parse("g (float[n] x) => (float[1] y) <float[1] r> { r = Relu(x) y = Neg(r) }")
    assert_agree(run(model, x=np.float32([-1, 2])), [np.float32([0, -2])])


def test_layer_norm_of_halves_does_not_overflow_within():
    x, gain = noise(3, 8, dtype=np.float16) * 3000, noise(8, dtype=np.float16)
    wide = x.astype(np.float64)
    expected = (wide - wide.mean(1, keepdims=True)) / wide.std(1, keepdims=True) * gain
    model = parse("g (float16[n, 8] x) => (y) { y = LayerNormalization(x, gain) }", gain=gain)
    assert_agree(run(model, x=x), [expected.astype(np.float16)], rtol=2e-3)


def test_negative_pads_crop():
    model = parse("g (int32[2, 3] x) => (y) { y = Pad(x, pads) }", pads=[-1, -2, 1, 1])
    assert_agree(run(model, x=np.int32([[1, 2, 3], [4, 5, 6]])), [np.int32([[6, 0], [0, 0]])])


def test_names_and_strings_need_not_be_ascii():
    text = 'g (string["数"] "слово") => ("résultat") { "résultat" = Concat <axis = 0> ("слово", more) }'
    ours = Model(parse(text, more=np.array(["naïve", "nul\0inside"], object)))
    assert ours.output_names() == ["résultat"]
    assert ours.run({"слово": np.array(["東京", ""], object)})[0].tolist() == ["東京", "", "naïve", "nul\0inside"]


def test_optional_inputs_and_outputs_may_be_left_out():
    text = """g (float[n, 1, 4] x) => (y, deviation) {
        low = Clip(x, "", top)
        normal, "", deviation = LayerNormalization(low, gain, "")
        y = Squeeze(normal)
    }"""
    check(parse(text, top=np.float32(0.5), gain=noise(4)), x=noise(3, 1, 4))


def test_initializers_that_old_models_list_as_inputs_need_no_value():
    text = """g (float[2] s, float[2] b, float[2] m, float[2] v, float[1, 2, 3] x) => (y) {
        y = BatchNormalization <spatial = 1> (x, s, b, m, v)
    }"""
    model = parse(text, 7, s=noise(2), b=noise(2, seed=1), m=noise(2, seed=2), v=np.float32([1, 2]))
    model.ir_version = 3
    check(model, x=noise(1, 2, 3))


def test_nodes_may_come_in_any_order():
    model = parse("g (float[3] x) => (y) { y = Sub(b, a) b = Mul(a, a) a = Relu(x) }")
    assert_agree(run(model, x=np.float32([-1, 2, 3])), [np.float32([0, 2, 6])])


def test_an_output_may_be_an_input_or_an_initializer():
    assert_agree(run(parse("g (float[2] x) => (x, w) {}", w=noise(3)), x=noise(2)), [noise(2), noise(3)])


def test_functions_take_attributes_and_defaults_and_call_each_other():
    text = """g (float[2] x) => (y, z) { y = local.Twice <slope = 0.5> (x) z = local.Leak(x) }
    <domain: "local", opset_import: ["": 21]>
    Leak <slope: float = 0.25> (x) => (y) { y = LeakyRelu <alpha: float = @slope> (x) }
    <domain: "local", opset_import: ["local": 1]>
    Twice <slope> (x) => (y) { t = local.Leak <slope: float = @slope> (x) y = local.Leak(t) }"""
    outputs = run(parse(text, opsets={"local": 1}), x=np.float32([-8, 8]))
    assert_agree(outputs, [np.float32([-1, 8]), np.float32([-2, 8])])


def test_all_missing_operators_are_listed_at_once():
    text = "g (float[1] x) => (y) { a = Polish(x) b = org.example.Wax(a) c = Polish(b) y = Buff(c) }"
    with refused(UNIMPLEMENTED, r"Buff \(domain ai.onnx, opset 21.*Polish.*Wax \(domain org.example, opset 4"):
        Model(parse(text, opsets={"org.example": 4}))


def test_a_missing_operator_that_no_output_needs_does_no_harm():
    assert_agree(run(parse("g (float[1] x) => (y) { a = Polish(x) y = Neg(x) }"), x=noise(1)), [-noise(1)])


def test_a_model_that_onnx_runtime_laid_out_for_one_machine_asks_for_the_original():
    text = """g (float[1, 8, 4, 4] x) => (y) {
        blocked = com.microsoft.nchwc.ReorderInput(x)  y = com.microsoft.nchwc.ReorderOutput <channels = 8> (blocked)
    }"""
    with refused(UNIMPLEMENTED, "ReorderInput.*com.microsoft.nchwc.*ONNX Runtime saved.*use the original model"):
        Model(parse(text, opsets={"com.microsoft.nchwc": 1}))


def giving(tensor):
    """A model whose output is this initializer, dense or sparse."""
    model = parse("g () => (y) { y = Identity(w) }", 25)
    (model.graph.initializer if isinstance(tensor, TensorProto) else model.graph.sparse_initializer).append(tensor)
    return model


def sample(number, count):
    values = np.random.default_rng(count).integers(0, 2, count)
    dtype = helper.tensor_dtype_to_np_dtype(number)
    if number == TensorProto.STRING:
        return values.astype(str).astype(object)
    signed = dtype.name.startswith(("int", "float", "bfloat", "complex")) and number != TensorProto.FLOAT8E8M0
    return (values * -3 + 1 if signed else values + (number != TensorProto.BOOL)).astype(dtype)


def in_file(name, array, location, **entries):
    tensor = numpy_helper.from_array(array, name)
    tensor.ClearField("raw_data")
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor


def saved(model, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return path


@pytest.mark.parametrize("count", [0, 7, 8 * LARGE + 1])
@pytest.mark.parametrize("number", DTYPES, ids=TensorProto.DataType.Name)
def test_every_type_in_every_kind_of_storage(number, count, tmp_path):
    values = sample(number, count)
    raw = numpy_helper.from_array(values, "w")
    tensors = [raw, helper.make_tensor("w", number, [count], values)]
    if number != TensorProto.STRING:
        (tmp_path / "data").write_bytes(b"odd" + raw.raw_data + b"more")
        tensors.append(in_file("w", values, "data", offset=3, length=len(raw.raw_data)))
    for tensor in tensors:
        assert_agree(run(saved(giving(tensor), tmp_path / "model.onnx")), [values])


@pytest.mark.parametrize("counts", [[LARGE, LARGE], [LARGE, 2], [2, LARGE], [LARGE, 2, LARGE]])
def test_floats_may_be_split_over_several_fields(counts):
    parts = [noise(count, seed=seed) for seed, count in enumerate(counts)]
    tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[sum(counts)]).SerializeToString()
    tensor += b"".join(field(4, part.tobytes()) for part in parts)
    model = parse("g () => (y) { y = Identity(w) }").SerializeToString() + field(7, field(5, tensor))
    assert_agree(run(model), [np.concatenate(parts)])


def test_large_tensors_in_constants_and_branches(tmp_path):
    model = parse("g (bool c) => (y) { y = If(c) <then_branch = a () => (w) {}, else_branch = b () => (v) {}> }")
    first, second = (attribute.g for attribute in model.graph.node[0].attribute)
    first.initializer.append(numpy_helper.from_array(noise(LARGE), "w"))
    second.node.append(helper.make_node("Constant", [], ["v"], value=numpy_helper.from_array(-noise(LARGE))))
    ours = Model(saved(model, tmp_path / "model.onnx"))
    assert_agree([ours.run({"c": np.array(c)})[0] for c in (True, False)], [noise(LARGE), -noise(LARGE)])


def sparse(indices, dims):
    values = numpy_helper.from_array(np.float32([5, 7][: len(indices)]), "w")
    return helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), dims)


@pytest.mark.parametrize("width", [3, LARGE])
def test_sparse_tensors_by_place_and_by_coordinates(width):
    expected = np.zeros([2, width], np.float32)
    assert_agree(run(giving(sparse([], [2, width]))), [expected])
    expected[0, 1], expected[1, 2] = 5, 7
    for tensor in (sparse([1, width + 2], [2, width]), sparse([[0, 1], [1, 2]], [2, width])):
        constant = parse("g () => (y) {}")
        constant.graph.node.append(helper.make_node("Constant", [], ["y"], sparse_value=tensor))
        assert_agree([run(giving(tensor)), run(constant)], [[expected], [expected]])


@pytest.mark.parametrize("indices", [[1, 6], [-1, 2], [[0, 3], [1, 0]], [[0], [1]]])
def test_sparse_indices_must_fit(indices):
    with refused(INVALID_ARGUMENT, '"w".*sparse'):
        Model(giving(sparse(indices, [2, 3])))


def test_weights_as_the_onnx_package_puts_them_outside(tmp_path, monkeypatch):
    model = parse("g (float[n, 60] x) => (y) { y = Gemm(x, w, b) }", w=noise(60, 40), b=noise(40))
    expected = run_peer(model, {"x": noise(2, 60)})
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    monkeypatch.chdir(tmp_path)
    data = model_data("model.onnx")
    monkeypatch.chdir(tmp_path.parent)
    assert_agree(run(data, x=noise(2, 60)), expected)


@pytest.mark.parametrize("location", ["parts/w", "./parts/w", "parts\\w", "parts/../parts/w"])
def test_external_data_in_a_subfolder(location, tmp_path):
    (tmp_path / "parts").mkdir()
    noise(4).tofile(tmp_path / "parts/w")
    assert_agree(run(saved(giving(in_file("w", noise(4), location)), tmp_path / "model.onnx")), [noise(4)])


def test_links_to_blobs_as_in_the_cache_of_hugging_face(tmp_path):
    saved(giving(in_file("w", noise(LARGE), "model.onnx_data")), tmp_path / "blobs/1a")
    noise(LARGE).tofile(tmp_path / "blobs/2b")
    snapshot = tmp_path / "snapshots/3c/onnx"
    snapshot.mkdir(parents=True)
    (snapshot / "model.onnx").symlink_to("../../../blobs/1a")
    (snapshot / "model.onnx_data").symlink_to("../../../blobs/2b")
    assert_agree(run(snapshot / "model.onnx"), [noise(LARGE)])


def test_weights_beside_the_file_that_the_model_links_to(tmp_path):
    saved(giving(in_file("w", noise(LARGE), "data")), tmp_path / "v2/model.onnx")
    noise(LARGE).tofile(tmp_path / "v2/data")
    (tmp_path / "app").mkdir()
    (tmp_path / "app/current.onnx").symlink_to("../v2/model.onnx")
    assert_agree(run(tmp_path / "app/current.onnx"), [noise(LARGE)])


@pytest.mark.parametrize(
    "location",
    ["../other", "../absent", "../model2/other", "..\\other", "a/../../other", "{}/other", "link", "up/other", "twin"],
)
def test_external_data_cannot_lie_outside_the_folder(location, tmp_path):
    noise(4).tofile(tmp_path / "other")
    path = saved(giving(in_file("w", noise(4), location.format(tmp_path))), tmp_path / "model/model.onnx")
    (path.parent / "link").symlink_to("../other")
    # A folder whose name only starts like the model's.
    (tmp_path / "model2").mkdir()
    noise(4).tofile(tmp_path / "model2/other")
    (path.parent / "twin").symlink_to("../model2/other")
    (path.parent / "up").symlink_to("..")
    with refused(INVALID_ARGUMENT, "outside the model's folder"):
        Model(path)


@pytest.mark.parametrize(
    ("entries", "code", "message"),
    [
        ({"location": "absent"}, NOT_FOUND, '"w".*"absent".*missing from.*copy it there'),
        ({"location": "dangling"}, NOT_FOUND, "missing from"),
        ({"location": "data/below"}, NOT_FOUND, "missing from"),
        ({"location": "circle"}, UNAVAILABLE, "symbolic links"),
        ({"location": "pointer", "offset": 4096}, INVALID_ARGUMENT, "Git LFS pointer; `git lfs pull`"),
        ({"location": "socket"}, INVALID_ARGUMENT, "not a regular file"),
        ({"location": "n" * 5000}, INVALID_ARGUMENT, "too long"),
        ({"location": "pipe"}, INVALID_ARGUMENT, "not a regular file"),
        ({"location": ""}, INVALID_ARGUMENT, "folder"),
        ({"location": "a\0b"}, INVALID_ARGUMENT, "external data"),
        ({"offset": 1}, INVALID_ARGUMENT, "truncated"),
        ({"offset": 2**64 - 1}, INVALID_ARGUMENT, "truncated"),
        ({"offset": -4}, INVALID_ARGUMENT, "offset"),
        ({"length": 12}, INVALID_ARGUMENT, "takes 16 bytes, not 12"),
    ],
)
def test_external_data_must_be_there(entries, code, message, tmp_path):
    noise(4).tofile(tmp_path / "data")
    os.mkfifo(tmp_path / "pipe")
    os.mknod(tmp_path / "socket", stat.S_IFSOCK | 0o600)
    (tmp_path / "dangling").symlink_to("absent")
    (tmp_path / "circle").symlink_to("circle")
    (tmp_path / "pointer").write_text("version https://git-lfs.github.com/spec/v1\n")
    with refused(code, message):
        Model(saved(giving(in_file("w", noise(4), **{"location": "data", **entries})), tmp_path / "model.onnx"))


def test_a_model_in_memory_has_no_folder_for_external_data():
    with refused(NOT_FOUND, "no folder"):
        Model(giving(in_file("w", noise(4), "data")))


def test_offsets_past_4_gb(tmp_path):
    offset = 5 * 2**30 + 4
    with open(tmp_path / "data", "wb") as file:
        file.seek(offset)
        file.write(noise(LARGE).tobytes())
    model = giving(in_file("w", noise(LARGE), "data", offset=offset))
    assert_agree(run(saved(model, tmp_path / "model.onnx")), [noise(LARGE)])


@pytest.mark.parametrize("data_field", [TensorProto.RAW_DATA_FIELD_NUMBER, TensorProto.FLOAT_DATA_FIELD_NUMBER])
def test_a_file_past_the_2_gb_limit_of_protobuf(data_field, tmp_path):
    size = 3 * 2**30
    # Graphs that follow each other in a file are merged. The first has only an unused weight, a hole on disk.
    head = TensorProto(name="unused", data_type=TensorProto.FLOAT, dims=[size // 4]).SerializeToString()
    head += field_head(data_field, size)
    for number in (5, 7):
        head = field_head(number, len(head) + size) + head
    with open(tmp_path / "model.onnx", "wb") as file:
        file.write(head)
        file.seek(size, os.SEEK_CUR)
        file.write(giving(numpy_helper.from_array(noise(LARGE), "w")).SerializeToString())
    assert_agree(run(tmp_path / "model.onnx"), [noise(LARGE)])


def test_the_first_files_of_weights_stay_open_and_a_later_one_that_becomes_a_pipe_does_not_hang_the_build(tmp_path):
    names = [f"w{number}" for number in range(17)]
    model = parse(f"g () => (y) {{ y = Sum({', '.join(names)}) }}")
    for name in names:
        noise(LARGE).tofile(tmp_path / name)
        model.graph.initializer.append(in_file(name, noise(LARGE), name))
    data = model_data(saved(model, tmp_path / "model.onnx"))
    (tmp_path / "w0").unlink()
    assert_agree(Model(data).run({}), [17 * noise(LARGE)])
    (tmp_path / "w16").unlink()
    os.mkfifo(tmp_path / "w16")
    with pytest.raises(CameoError, match="w16.*has changed"):
        Model(data)


@pytest.mark.parametrize("kept", [1, 0.5, 0], ids=["overwritten", "truncated", "emptied"])
@pytest.mark.parametrize("changed", ["model.onnx", "data"])
def test_a_file_that_changes_before_the_build_is_noticed_and_after_it_is_not_needed(changed, kept, tmp_path):
    # The branch is first taken after the change.
    nodes = "y = If(c) <then_branch = a () => (t) { t = Sub(v, w) }, else_branch = b () => (w) {}>"
    model = parse(f"g (bool c) => (y) {{ {nodes} }}", v=noise(LARGE, seed=1))
    model.graph.initializer.append(in_file("w", noise(LARGE), "data"))
    noise(LARGE).tofile(tmp_path / "data")
    data = model_data(saved(model, tmp_path / "model.onnx"))
    built = Model(data)
    (tmp_path / changed).write_bytes(bytes(int((tmp_path / changed).stat().st_size * kept)))
    assert_agree(built.run({"c": True}), [noise(LARGE, seed=1) - noise(LARGE)])
    with pytest.raises(CameoError, match=f"{changed}.*has changed"):
        Model(data)


def test_inputs_with_an_initializer_are_listed_apart():
    data = model_data(parse("g (float[1] w, float[1] x) => (y) { y = Add(x, w) }", w=np.float32([1])))
    assert [[port.name for port in side] for side in (data.inputs, data.overridable_inputs)] == [["x"], ["w"]]


def test_a_sequence_describes_its_items_and_takes_any():
    data = model_data(parse("g (seq(float[n, 2]) x) => (seq(float[n, 2]) y) { y = Identity(x) }"))
    assert [(port.shape, port.item_shape) for port in (*data.inputs, *data.outputs)] == [(None, ("n", 2))] * 2
    assert_agree(Model(data).run({"x": [noise(3)]}), [[noise(3)]])
