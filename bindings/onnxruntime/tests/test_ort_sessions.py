"""Opening a session: its options, its errors, and what it tells of its model."""

import ctypes as c
import json
from pathlib import Path

import numpy as np
import onnx
import pytest

from ort_client import (
    FAIL,
    FLOAT,
    INT64,
    INVALID_ARGUMENT,
    INVALID_GRAPH,
    INVALID_PROTOBUF,
    NO_SUCH_FILE,
    NOT_IMPLEMENTED,
    OPTIONAL,
    SEQUENCE,
    fails,
    text,
)
from support import assert_agree, parse

NEGATE = parse("g (float[batch, 2] x) => (float[batch, 2] y) { y = Neg(x) }")
X = np.float32([[1, 2]])
LOG = c.CFUNCTYPE(None, c.c_void_p, c.c_int, *[c.c_char_p] * 4)


def test_ports_have_names_types_and_named_dims(ort):
    ports = "(float[batch, ?, 3] x, optional(float[2]) o) => (float[batch, ?, 3] y, int64[?] n, float[2, 2] r)"
    nodes = "y = Neg(x) n = Shape(x) some = OptionalGetElement(o) s = Cast<to = 7>(some) r = Reshape(x, s)"
    session = ort.session(parse(f"g {ports} {{ {nodes} }}"))
    assert ort.ports(session, "Input") == {"x": (FLOAT, ["batch", -1, 3]), "o": (OPTIONAL, (FLOAT, [2]))}
    assert ort.ports(session, "Output") == {"y": (FLOAT, ["batch", -1, 3]), "n": (INT64, [3]), "r": (FLOAT, [2, 2])}
    with fails():
        ort.SessionGetInputName(session, 2, ort.allocator)


def test_a_named_dim_is_given_a_size(ort):
    options = ort.CreateSessionOptions()
    ort.AddFreeDimensionOverrideByName(options, "batch", 3)
    session = ort.session(NEGATE, options)
    assert [*ort.ports(session, "Input").values(), *ort.ports(session, "Output").values()] == [(FLOAT, [3, 2])] * 2
    with fails(INVALID_ARGUMENT):
        ort.run(session, x=X)


def test_metadata(ort):
    model = parse("g (float x) => (float y) { y = Neg(x) }")
    assert ort.ModelMetadataGetVersion(ort.SessionGetModelMetadata(ort.session(model))) == 2**63 - 1
    model.model_version = 0
    assert ort.ModelMetadataGetVersion(ort.SessionGetModelMetadata(ort.session(model))) == 0
    model.producer_name, model.domain, model.doc_string, model.graph.doc_string, model.model_version = *"pdmr", 7
    onnx.helper.set_model_props(model, {"names": "{0: 'cat'}"})
    metadata = ort.SessionGetModelMetadata(ort.session(model))
    fields = "ProducerName", "Domain", "Description", "GraphDescription", "GraphName"
    found = [ort.take_text(getattr(ort, f"ModelMetadataGet{field}")(metadata, ort.allocator)) for field in fields]
    assert found == [*"pdmrg"] and ort.ModelMetadataGetVersion(metadata) == 7
    keys, count = ort.ModelMetadataGetCustomMetadataMapKeys(metadata, ort.allocator)
    assert (c.c_char_p * count).from_address(keys)[:] == [b"names"]
    found = [ort.ModelMetadataLookupCustomMetadataMap(metadata, ort.allocator, key) for key in ("names", "other")]
    assert [*map(ort.take_text, found)] == ["{0: 'cat'}", None]


def test_a_model_comes_from_a_path_or_from_memory_with_its_external_data(ort, tmp_path):
    model, path = parse("g (float[1, 2] x) => (float[1, 2] y) { y = Add(x, w) }", w=X), tmp_path / "ż.onnx"
    onnx.save(model, path, save_as_external_data=True, size_threshold=0)
    options = ort.CreateSessionOptions()
    ort.AddSessionConfigEntry(options, "session.model_external_initializers_file_folder_path", tmp_path)
    for session in ort.CreateSession(ort.environment, path, None), ort.session(model, options):
        assert ort.run(session, x=X)[0].tolist() == [[2, 4]]


def test_a_bad_model_has_onnx_runtimes_code(ort, tmp_path):
    with fails(NO_SUCH_FILE, "absent"):
        ort.CreateSession(ort.environment, tmp_path / "absent", None)
    for data in b"<html>", NEGATE.SerializeToString()[:20]:
        with fails(INVALID_PROTOBUF):
            ort.CreateSessionFromArray(ort.environment, data, len(data), None)
    with fails(INVALID_GRAPH):
        ort.session(parse("g (float x) => (float y) { y = Sqrt(x, x) }"))
    with fails(NOT_IMPLEMENTED if ort.is_ours else None, "Frobnicate"):
        ort.session(parse("g (float x) => (float y) { y = Frobnicate(x) }"))


def test_configuration_entries_round_trip_and_are_cloned(ort):
    original, size, buffer = ort.CreateSessionOptions(), c.c_size_t(2), c.create_string_buffer(8)
    ort.AddSessionConfigEntry(original, "key", "value")
    options = ort.CloneSessionOptions(original)
    ort.ReleaseSessionOptions(original)
    with fails(INVALID_ARGUMENT):
        ort.GetSessionConfigEntry(options, "key", buffer, c.byref(size))
    assert size.value == ort.GetSessionConfigEntry(options, "key", None) == 6
    ort.GetSessionConfigEntry(options, "key", buffer, c.byref(size))
    assert buffer.value == b"value" and [ort.HasSessionConfigEntry(options, key) for key in ("key", "k")] == [1, 0]
    with fails(INVALID_ARGUMENT):
        ort.SetSessionGraphOptimizationLevel(options, -24)


def test_options_reach_the_engine_and_the_log(ours, renew_environment):
    heard = []
    log = LOG(lambda context, level, _category, name, _place, message: heard.append((context, level, name, message)))
    threading, options = ours.CreateThreadingOptions(), ours.CreateSessionOptions()
    ours.SetGlobalIntraOpNumThreads(threading, 3)
    renew_environment("CreateEnvWithCustomLoggerAndGlobalThreadPools", log, 5, 2, "world", threading)
    # This is the same one, with its logger and its threads.
    environment = ours.CreateEnv(4, "another")
    ours.run(ours.session(NEGATE, options, environment), x=X)
    assert heard == []

    ours.DisablePerSessionThreads(options)
    ours.SetSessionGraphOptimizationLevel(options, 0)
    ours.SetSessionLogSeverityLevel(options, 1)
    session, run_options = ours.session(NEGATE, options, environment), ours.CreateRunOptions()
    ours.RunOptionsSetRunLogSeverityLevel(run_options, 0)
    ours.RunOptionsSetRunTag(run_options, "request")
    ours.run(session, options=run_options, x=X)
    assert [entry[:3] for entry in heard] == [(5, 1, b"world"), (5, 0, b"request")]
    assert b'("threads", "3"), ("optimize", "false")' in heard[0][3]
    assert text(ours.RunOptionsGetRunTag(run_options)) == "request"

    ours.AddSessionConfigEntry(options, "cameo.precision", "f3")
    with fails(INVALID_ARGUMENT, "precision"):
        ours.session(NEGATE, options, environment)
    ours.ReleaseEnv(environment)
    renew_environment("CreateEnv", 4, "")
    with fails(FAIL, "threads"):
        ours.session(NEGATE, options)


def test_a_second_environment_is_the_first(ort):
    second = ort.CreateEnv(2, "second")
    ort.ReleaseEnv(second)
    assert second == ort.environment
    assert_agree(ort.run(ort.session(NEGATE), x=X), [-X])


def test_a_shared_arenas_size_limits_a_session(ours, renew_environment):
    renew_environment("CreateEnv", 4, "")
    ours.CreateAndRegisterAllocator(ours.environment, ours.cpu, ours.CreateArenaCfg(1 << 20, -1, -1, -1))
    environment, options = ours.CreateEnv(4, ""), ours.CreateSessionOptions()
    large = np.ones((1 << 20, 2), np.float32)
    assert ours.run(ours.session(NEGATE, options, environment), x=large)[0].max() == -1
    ours.AddSessionConfigEntry(options, "session.use_env_allocators", "1")
    with fails(FAIL, "limit"):
        ours.run(ours.session(NEGATE, options, environment), x=large)
    ours.ReleaseEnv(environment)


@pytest.mark.parametrize("is_ended", [True, False])
def test_a_profile_has_each_node_of_each_run(ort, tmp_path, is_ended):
    model, options = parse("g (float[1, 2] x) => (float[1, 2] y) { y = Softmax(x) }"), ort.CreateSessionOptions()
    model.graph.node[0].name = "soft"
    ort.EnableProfiling(options, tmp_path / "profile")
    session = ort.session(model, options)
    for _ in range(2):
        ort.run(session, x=X)
    ended = is_ended and Path(ort.take_text(ort.SessionEndProfiling(session, ort.allocator)))
    ort.ReleaseSession(session)
    [file] = tmp_path.glob("profile_*.json")
    events = [event for event in json.loads(file.read_text()) if event["name"] == "soft_kernel_time"]
    assert ended in (False, file) and [event["args"]["op_name"] for event in events] == ["Softmax"] * 2


def with_entry(ort, key, value):
    options = ort.CreateSessionOptions()
    ort.AddSessionConfigEntry(options, key, value)
    return ort.session(parse("g (float[1] x) => (float[1] y) { y = Mul(x, x) }"), options)


@pytest.mark.parametrize(("key", "value"), [("intra_op_thread_affinities", "1"), ("load_model_format", "ORT")])
def test_an_entry_that_cannot_be_honoured_is_refused(ours, key, value):
    with fails(NOT_IMPLEMENTED, key):
        with_entry(ours, f"session.{key}", value)


def test_subnormals_are_flushed_on_request_and_only_in_the_run(ours):
    x = np.float32([1e-20])
    kept, flushed = (ours.run(with_entry(ours, "session.set_denormal_as_zero", value), x=x)[0] for value in "01")
    assert flushed == 0 < kept == x * x


def test_a_session_outlives_its_files(ort, tmp_path):
    weights = np.arange(5000, dtype=np.float32)
    model = parse("g (float x) => (float[?] y) { y = Mul(x, w) }", w=weights)
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, location="weights")
    session = ort.CreateSession(ort.environment, str(tmp_path / "model.onnx"), None)
    for name in "model.onnx", "weights":
        (tmp_path / name).unlink()
    assert_agree(ort.run(session, x=np.float32([2])), [2 * weights])


def test_a_sequence_has_the_shape_of_its_items(ort):
    session = ort.session(parse("g (seq(float[n, 2]) x) => (seq(float[n, 2]) y) { y = Identity(x) }"))
    assert ort.ports(session, "Input")["x"] == ort.ports(session, "Output")["y"] == (SEQUENCE, (FLOAT, ["n", 2]))
