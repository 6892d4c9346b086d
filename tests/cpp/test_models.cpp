#include <fstream>
#include <future>
#include <iterator>

#include "support.hpp"

using namespace std::chrono_literals;

TEST(a_model_comes_from_a_path_or_from_bytes) {
    const Model model(DIGITS);
    const ModelData from_path(std::filesystem::path{DIGITS});
    std::ifstream file(DIGITS, std::ios::binary);
    const std::string bytes(std::istreambuf_iterator<char>(file), {});
    const ModelData data = ModelData::from_bytes(bytes.data(), bytes.size());

    CHECK(model.input_ports().at(0).name() == "pixels" && data.output_ports().at(0).name() == "probabilities");
    const Port port = data.input_ports().at(0);
    CHECK(port.kind() == Kind::tensor && port.dtype() == DType::float32 && !port.is_optional());
    CHECK(port.dims().size() == 4 && port.dims()[3] == 28 && port.dim_name(3).empty());
    THROWS(failed_precondition, "unknown_rank", "pixels", port.item_dims());
    CHECK(data.overridable_input_ports().empty());
    CHECK(data.metadata() == from_path.metadata() && data.metadata().at(0).first == "onnx.producer_name");
    THROWS(not_found, "file_not_found", "nowhere.onnx", Model("nowhere.onnx"));
    THROWS(invalid_argument, "not_onnx", "", ModelData::from_bytes("<html>", 6, "."));
}

TEST(a_builder_logs_to_a_lambda_that_may_throw) {
    const ModelData data = doubler({-1}).build();
    std::string heard;
    const auto log = [&heard](LogLevel level, std::string_view message) {
        if (level == LogLevel::info) heard = message;
        throw std::runtime_error("the disk is full");
    };
    CHECK(ModelBuilder(ProfileTableBuilder().build(data)).set_log_callback(log).build(data));
    CHECK(heard.find("built") == 0);
}

TEST(a_model_is_built_in_stages) {
    const ModelData data = doubler({-1}).add_node("", "Neg", {"y"}, {"z"}).build();
    const auto table =
        ProfileTableBuilder().add_input_profile("x", DType::float32, {2}).add_output_name("z").build(data);
    CHECK(table.dtype("y") == DType::float32 && same(table.dims("z"), {2}));

    Floats x = {1, 2};
    float z[2];
    ModelBuilder builder(table);
    builder.set_option("threads", "1").attach_external_buffer("x", x).attach_external_buffer("z", z);
    builder.build(data).run();
    CHECK(z[0] == -2 && z[1] == -4);

    std::int32_t integers[2];
    THROWS(invalid_argument, "unknown_option", "colour", builder.set_option("colour", "blue"));
    THROWS(invalid_argument, "size_mismatch", "", ModelBuilder(table).attach_external_buffer("x", Span<float>(z, 1)));
    for (const char *name : {"x", "z"}) {
        THROWS(invalid_argument, "type_mismatch", name,
               ModelBuilder(table).attach_external_buffer(name, integers).build(data));
    }
}

TEST(an_output_is_bound_and_unbound) {
    Model model = model_of(doubler({2}));
    Floats y(2);
    THROWS(failed_precondition, "input_not_set", "x", model.run());
    model.set_input("x", Tensor({2}, {1.f, 2.f}));
    model.bind_output("y", Tensor::writable_view({2}, y));
    model.run();
    model.unbind_output("y");
    model.set_input("x", Value(Tensor({2}, {3.f, 4.f})));
    model.run();
    CHECK(y == Floats{2, 4} && model.output("y").to_vector<float>() == Floats{6, 8});
    THROWS(not_found, "output_not_found", "nothing", model.output("nothing"));
}

TEST(an_output_is_taken_and_changed) {
    Model model = model_of(doubler({2}));
    model.set_input("x", Tensor({2}, {1.f, 2.f}));
    model.run();
    const auto [y, data] = model.take_output("y");
    *static_cast<float *>(data) = 7;
    CHECK(y.to_vector<float>() == Floats{7, 4});
    THROWS(failed_precondition, "no_result", "y", model.take_output("y"));
}

TEST(a_classifiers_maps_are_read) {
    ModelDataBuilder graph(21);
    graph.set_opset("ai.onnx.ml", 1).add_input("x", DType::float32, {1, 2}).add_output("y");
    graph.add_node("ai.onnx.ml", "ZipMap", {"x"}, {"y"}).add_attribute_strings("classlabels_strings", {"cat", "dog"});
    Model model = model_of(graph);
    model.set_input("x", Tensor({1, 2}, {0.25f, 0.75f}));
    model.run();
    CHECK(model.output_ports().at(0).key_dtype() == DType::string);
    CHECK(model.output_value("y").item(0).to_map<std::string, float>().at("dog") == 0.75f);
}

TEST(a_graph_has_parameters_and_subgraphs) {
    ModelDataBuilder yes(21), no(21), graph(21);
    yes.add_node("", "Neg", {"w"}, {"a"}).add_output("a");
    no.add_node("", "Constant", {}, {"b"}).add_attribute_tensor("value", Tensor({}, {7.f})).add_output("b");
    graph.add_input("c", DType::boolean, {}).add_parameter("w", Tensor({}, {3.f})).add_output("y");
    graph.add_node("", "If", {"c"}, {"y"})
        .add_attribute_graph("then_branch", yes)
        .add_attribute_graph("else_branch", no);
    Model model = model_of(graph);
    for (const bool condition : {true, false}) {
        model.set_input("c", Tensor({}, {condition}));
        model.run();
        CHECK(model.output("y").item<float>() == (condition ? -3.f : 7.f));
    }
}

TEST(a_state_grows_and_is_cut) {
    ModelDataBuilder graph = doubler({1});
    graph.add_input("past", DType::float32, {-1}).add_output("present");
    graph.add_node("", "Concat", {"past", "y"}, {"present"}).add_attribute_int("axis", 0);
    const ModelData data = graph.build();
    ModelBuilder builder{ProfileTable(data)};
    Model model = builder.add_state("past", "present", Tensor({1}, {1.f})).add_state("x", "y").build(data);
    CHECK(model.state("x").item<float>() == 0);
    model.set_input("x", Tensor({1}, {1.f}));
    for (int i = 0; i < 3; i++) model.run();
    model.truncate_state("past", 0, 3);
    CHECK(model.state("past").to_vector<float>() == Floats{1, 2, 4});
    THROWS(out_of_range, "index_out_of_range", "", model.truncate_state(0, 9));
    model.reset_state();
    CHECK(model.state("past").item<float>() == 1);
}

TEST(clones_run_at_the_same_time) {
    const Model model = model_of(doubler({1}));
    const auto twice = [&](float x) {
        Model clone = model.clone();
        clone.set_input("x", Tensor({1}, {x}));
        clone.run();
        return clone.output("y");
    };
    auto first = std::async(std::launch::async, twice, 1.f), second = std::async(std::launch::async, twice, 2.f);
    CHECK(first.get().item<float>() == 2 && second.get().item<float>() == 4);
}

TEST(a_run_is_timed) {
    ModelDataBuilder graph(21);
    graph.add_input("x", DType::float32, {2, 2}).add_node("", "MatMul", {"x", "x"}, {"y"}).add_output("y");
    Model model = model_of(graph);
    model.set_input("x", Tensor({2, 2}, Floats(4)));
    const Timeline::Step step = model.run_timed().steps().at(0);
    CHECK(step.node == "y" && step.op_type == "MatMul" && !step.kind.empty());
    CHECK(step.operations == 16 && step.bytes > 16 && step.time > 0ns);
    CHECK(model.run_timed(RunOptions()).chrome_trace().find("MatMul") != std::string::npos);
}

TEST(a_run_has_options) {
    Model model = model_of(doubler({1}));
    model.set_input("x", Tensor({1}, {1.f}));
    RunOptions options;
    model.run(options.set_timeout(std::chrono::hours::max()));
    model.run(options.set_timeout(1ns).clear_timeout());
    model.run(options.set_abort_callback([] { return false; }));
    options.cancel();
    THROWS(cancelled, "cancelled", "", model.run(options));
    THROWS(cancelled, "cancelled", "", model.run_timed(options));
}

TEST(loading_and_building_have_run_options) {
    const RunOptions options;
    const ModelData data(DIGITS, options);
    const ModelBuilder builder(ProfileTable(data, options));
    builder.build(data, options).clear();
    options.cancel();
    THROWS(cancelled, "cancelled", "load", ModelData(DIGITS, options));
    THROWS(cancelled, "cancelled", "load", ModelData::from_bytes("", 0, {}, options));
    THROWS(cancelled, "cancelled", "build", ProfileTableBuilder().build(data, options));
    THROWS(cancelled, "cancelled", "build", builder.build(data, options));
}
