#include <functional>

#include "support.hpp"

static void like_input(const Node &node, Inference &inference) { inference.set_like(0, node.input_port(0)); }

// y = Custom(x), with x set to two floats.
template <class Infer, class Run>
Model custom_model(Infer infer, Run run) {
    ModelDataBuilder graph(21);
    graph.add_input("x", DType::float32, {2}).add_node("test", "Custom", {"x"}, {"y"}).add_output("y");
    const ModelData data = graph.build();
    ProfileTableBuilder profiles;
    profiles.add_operator("test", "Custom", std::move(infer), std::move(run));
    Model model = ModelBuilder(profiles.build(data)).build(data);
    model.set_input("x", Tensor({2}, {1.f, 2.f}));
    return model;
}

TEST(an_operator_reads_its_node) {
    ModelDataBuilder graph(21);
    graph.set_opset("test", 4).add_input("x", DType::float32, {2}).add_parameter("shape", Tensor({1}, Ints{2}));
    graph.add_node("test", "Scale", {"x", "", "shape"}, {"y", "label"}).add_output("y").add_output("label");
    graph.add_attribute_float("by", 3).add_attribute_string("label", "tripled");
    graph.add_attribute_ints("ints", {1, 2}).add_attribute_floats("floats", Floats{0.5f});

    const auto infer = [](const Node &node, Inference &inference) {
        CHECK(node.opset() == 4 && node.input_count() == 3 && node.output_count() == 2);
        CHECK(node.has_input(0) && !node.has_input(1) && !node.has_input(3) && !node.constant_input(0));
        CHECK(node.attribute("ints") == Tensor({2}, Ints{1, 2}) && node.attribute("floats") == Tensor({1}, {0.5f}));
        CHECK(node.attribute_or<std::int64_t>("axis", -1) == -1);
        THROWS(invalid_argument, "invalid_argument", "input 1 is left out", node.input_port(1));
        inference.set_dtype(0, DType::float32);
        inference.set_dims(0, node.constant_input(2)->to_vector<std::int64_t>());
        inference.set_dtype(1, DType::string);
    };
    const auto run = [](const Node &node, Call &call) {
        THROWS(invalid_argument, "invalid_argument", "input 1 is left out", call.input(1));
        const Tensor input = call.input(0);
        const Span<const float> x = input.data<float>();
        const Span<float> y = call.allocate_output<float>(0, input.dims());
        for (std::size_t i = 0; i < y.size(); i++) y[i] = x[i] * node.attribute_or<float>("by", 1);
        call.set_output(1, Tensor::from_strings({}, {node.attribute_or<std::string>("label", "")}));
    };

    const ModelData data = graph.build();
    Model model = ModelBuilder(ProfileTableBuilder().add_operator("test", "Scale", infer, run).build(data)).build(data);
    model.set_input("x", Tensor({2}, {1.f, 2.f}));
    model.run();
    CHECK(model.output("y").to_vector<float>() == Floats{3, 6} &&
          model.output("label").item<std::string>() == "tripled");
}

TEST(what_a_callback_throws_becomes_an_error) {
    std::function<void(Call &)> body;
    Model model = custom_model(like_input, [&](const Node &, Call &call) { body(call); });
    const auto run = [&](std::function<void(Call &)> next) {
        body = std::move(next);
        model.run();
    };
    THROWS(data_loss, "custom_operator", "torn", run([](Call &) { throw Error(Code::data_loss, "torn"); }));
    THROWS(invalid_argument, "custom_operator", "odd", run([](Call &) { throw std::logic_error("odd \xff"); }));
    THROWS(resource_exhausted, "custom_operator", "", run([](Call &) { throw std::bad_alloc(); }));
    THROWS(invalid_argument, "custom_operator", "std::exception", run([](Call &) { throw 1; }));
    THROWS(invalid_argument, "custom_operator", "float64",
           run([](Call &call) { call.allocate_output<double>(0, {2}); }));

    // The library's own error keeps its reason, and may be thrown again after it was handed back.
    std::exception_ptr kept;
    THROWS(out_of_range, "index_out_of_range", "7", run([&](Call &call) {
               try {
                   call.input(7);
               } catch (...) {
                   kept = std::current_exception();
                   throw;
               }
           }));
    THROWS(out_of_range, "custom_operator", "7", run([&](Call &) { std::rethrow_exception(kept); }));

    run([](Call &call) { call.set_output(0, call.input(0)); });
    CHECK(model.output("y").to_vector<float>() == Floats{1, 2});

    const auto refuse = [](const Node &, Inference &) { throw Error(Code::unimplemented, "not yet"); };
    THROWS(unimplemented, "custom_operator", "not yet", custom_model(refuse, [](const Node &, Call &) {}));
}

TEST(a_deadline_that_has_passed_ends_an_endless_callback) {
    Model model = custom_model(like_input, [](const Node &, Call &call) {
        for (;;) call.check_interruption();
    });
    for (const int nanoseconds : {-5000, 0, 1, 2'000'000}) {
        THROWS(deadline_exceeded, "timeout", "",
               model.run(RunOptions().set_timeout(std::chrono::nanoseconds(nanoseconds))));
    }
}

TEST(callbacks_live_as_long_as_a_model_uses_them) {
    const auto token = std::make_shared<int>();
    const auto holder = [&] { return [token, move_only = std::make_unique<int>()](const Node &, Call &) {}; };
    std::optional<Model> model = custom_model(like_input, holder());
    CHECK(token.use_count() == 2);
    model.reset();
    CHECK(token.use_count() == 1);

    ProfileTableBuilder profiles;
    profiles.add_operator("test", "Custom", like_input, holder());
    THROWS(already_exists, "duplicate_name", "Custom", profiles.add_operator("test", "Custom", like_input, holder()));
    CHECK(token.use_count() == 2);
}
