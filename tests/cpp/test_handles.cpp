#include "support.hpp"

template <class... T>
constexpr bool are_move_only = ((std::is_nothrow_move_constructible_v<T> && std::is_nothrow_move_assignable_v<T> &&
                                 !std::is_copy_constructible_v<T> && !std::is_copy_assignable_v<T>) && ...);
static_assert(are_move_only<Decoder, Encoding, Model, ModelBuilder, ModelData, ModelDataBuilder, PixelConverter,
                            ProfileTable, ProfileTableBuilder, RunOptions, Tensor, Timeline, Tokenizer, Value>);
static_assert(std::is_nothrow_copy_constructible_v<Error>);
#if __cplusplus >= 202002L
static_assert(std::is_same_v<Span<float>, std::span<float>>);
#endif

TEST(the_library_describes_itself) {
    CHECK(version() == CAMEO_VERSION && api()->get_version() == version());
    CHECK(!instruction_set().empty());
    CHECK(backends() == std::vector<std::string_view>{"cpu", "tract", "cuda"});
    check_backend("cpu");
    THROWS(invalid_argument, "invalid_option_value", "\"gpu\"", check_backend("gpu"));
    CHECK(dtype_name(DType::bfloat16) == "bfloat16" && dtype_name(DType{99}).empty());
}

TEST(a_handle_passes_to_c_and_back) {
    Tensor first({1}, {3.f});
    const auto *raw = first.get();
    Tensor second(adopt, first.release());
    CHECK(!first && second && second.get() == raw);
    first = std::move(second);
    CHECK(first.item<float>() == 3);

    std::size_t count = 0;
    check(api()->tensor_get_element_count(first.get(), &count));
    CHECK(count == 1);
    THROWS(invalid_argument, "null_argument", "tensor", check(api()->tensor_get_element_count(nullptr, &count)));
}

TEST(a_handle_that_was_moved_from_throws_even_where_c_takes_null) {
    const Tensor tensor(adopt, nullptr);
    const ModelData data = doubler({1}).build();
    THROWS(invalid_argument, "null_argument", "", tensor.dtype());
    THROWS(invalid_argument, "null_argument", "", Value::sequence(DType::float32, {tensor}));
    THROWS(invalid_argument, "null_argument", "moved", model_of(doubler({1})).run(RunOptions(adopt, nullptr)));
    THROWS(invalid_argument, "null_argument", "moved", ProfileTableBuilder(adopt, nullptr).build(data));
    THROWS(invalid_argument, "null_argument", "moved", ModelBuilder(ProfileTable(data)).add_state("x", "y", tensor));
    THROWS(invalid_argument, "null_argument", "moved", Tensor({1, 1, 1}, {1.f}).pool(Pooling::mean, tensor));
}

TEST(a_name_is_any_kind_of_string_without_a_nul) {
    Model model = model_of(doubler({1}));
    model.set_input(std::string_view("xyz", 1), Tensor({1}, {1.f}));
    model.run();
    CHECK(model.output(std::string("y")).item<float>() == 2);
    THROWS(invalid_argument, "invalid_argument", "NUL", model.output(std::string("y\0z", 3)));
    THROWS(invalid_argument, "invalid_argument", "NUL",
           doubler({}).add_node("", "Neg", {std::string("y\0z", 3)}, {"z"}));
    THROWS(invalid_argument, "invalid_argument", "NUL", Model(std::string(DIGITS) + '\0' + "more"));
    THROWS(invalid_argument, "null_argument", "name", model.truncate_state(static_cast<const char *>(nullptr), 0, 0));
}

TEST(what_would_dangle_does_not_compile) {
#define ONLY_ON_A_VARIABLE(Type, ...) CHECK(COMPILES(Type &, __VA_ARGS__) && !COMPILES(Type, __VA_ARGS__))
#define IT std::forward<decltype(it)>(it)
    ONLY_ON_A_VARIABLE(Tensor, IT.template data<float>());
    ONLY_ON_A_VARIABLE(Tensor, IT.dims());
    ONLY_ON_A_VARIABLE(Tensor, IT.string(0));
    ONLY_ON_A_VARIABLE(Model, IT.input_ports());
    ONLY_ON_A_VARIABLE(ModelData, IT.output_ports());
    ONLY_ON_A_VARIABLE(ProfileTable, IT.dims("x"));
    ONLY_ON_A_VARIABLE(Floats, Tensor::view({1}, IT));
    ONLY_ON_A_VARIABLE(Floats, std::declval<ModelBuilder &>().attach_external_buffer("x", IT));
    CHECK(COMPILES(Span<float>, Tensor::writable_view({1}, IT)));
    CHECK(!COMPILES(const Floats &, Tensor::writable_view({1}, IT)));
#undef IT
#undef ONLY_ON_A_VARIABLE
}
