// The C++ that the manual quotes, where no example has it.
#include <memory>

#include "support.hpp"

TEST(the_manuals_tensors_are_made_and_read) {
    ModelDataBuilder graph(21);
    graph.add_parameter("x", Tensor({1, 2}, {0.25f, 0.75f})).add_output("scores");
    graph.add_node("ai.onnx.ml", "ZipMap", {"x"}, {"scores"}).add_attribute_strings("classlabels_strings", {"cat", "dog"});
    Model model = model_of(graph);
    model.run();
    const Floats six_floats{1, 2, 3, 4, 5, 6};
    const auto shared = std::make_shared<Floats>(six_floats);

    cameo::Tensor a({2, 3}, six_floats);
    auto b = cameo::Tensor::from_strings({2}, {"yes", "no"});
    auto c = cameo::Tensor::view({2, 3}, six_floats);
    auto d = cameo::Tensor::view({6}, *shared, {{}, {}, shared});

    cameo::Span<const float> elements = a.data<float>();
    std::vector<std::string> words = b.to_vector<std::string>();
    auto scores = model.output_value("scores").item(0).to_map<std::string, float>();

    CHECK(a == c && d.to_vector<float>() == six_floats && shared.use_count() > 1);
    CHECK(elements[5] == 6 && words == Texts{"yes", "no"} && scores.at("dog") == 0.75f);
}

TEST(the_manuals_operator_scales) {
    ModelDataBuilder graph(21);
    graph.add_parameter("x", Tensor({2}, {1.f, 2.f})).add_output("y");
    graph.add_node("com.example", "Scale", {"x"}, {"y"}).add_attribute_float("by", 3);
    const ModelData data = graph.build();
    ProfileTableBuilder profiles;

    profiles.add_operator("com.example", "Scale",
        [](const cameo::Node &node, cameo::Inference &inference) { inference.set_like(0, node.input_port(0)); },
        [](const cameo::Node &node, cameo::Call &call) {
            const cameo::Tensor input = call.input(0);
            const float by = node.attribute_or<float>("by", 1);
            const auto x = input.data<float>();
            const auto y = call.allocate_output<float>(0, input.dims());
            std::transform(x.begin(), x.end(), y.begin(), [&](float each) { return each * by; });
        });

    Model model = ModelBuilder(profiles.build(data)).build(data);
    model.run();
    CHECK(model.output("y").to_vector<float>() == Floats{3, 6});
}
