#include <array>
#include <list>

#include "support.hpp"

struct Half {
    std::uint16_t bits;
};
template <>
inline constexpr cameo::DType cameo::dtype_of<Half> = cameo::DType::float16;

template <class T>
void check_round_trip(DType dtype, T value) {
    const Tensor tensor({2}, {T{}, value});
    CHECK(tensor.dtype() == dtype && tensor.to_vector<T>() == std::vector<T>{T{}, value});
}

TEST(a_tensor_takes_its_type_from_its_elements) {
    check_round_trip(DType::boolean, true);
    check_round_trip<std::int8_t>(DType::int8, -1);
    check_round_trip<std::int16_t>(DType::int16, -1);
    check_round_trip<std::int32_t>(DType::int32, -1);
    check_round_trip<std::int64_t>(DType::int64, -1);
    check_round_trip<std::uint8_t>(DType::uint8, 1);
    check_round_trip<std::uint16_t>(DType::uint16, 1);
    check_round_trip<std::uint32_t>(DType::uint32, 1);
    check_round_trip<std::uint64_t>(DType::uint64, 1);
    check_round_trip(DType::int64, -1LL);
    check_round_trip(DType::float32, 0.5f);
    check_round_trip(DType::float64, 0.5);
    check_round_trip(DType::complex64, std::complex<float>(1, 2));
    check_round_trip(DType::complex128, std::complex<double>(1, 2));
    const Tensor half({}, {Half{0x3c00}});
    CHECK(half.dtype() == DType::float16 && half.item<Half>().bits == 0x3c00 && half.dims().empty());
}

TEST(a_tensor_copies_any_contiguous_range) {
    const float plain[] = {1, 2, 3, 4};
    const Tensor tensor({2, 2}, plain);
    CHECK(same(tensor.dims(), {2, 2}) && tensor.element_count() == 4 && tensor.bytes().size() == sizeof plain);
    CHECK(tensor == Tensor(Ints{2, 2}, Floats{1, 2, 3, 4}));
    CHECK(tensor == Tensor(std::array<std::int64_t, 2>{2, 2}, std::array{1.f, 2.f, 3.f, 4.f}));
    CHECK(tensor == Tensor(tensor.dims(), tensor.data<float>()));
    CHECK(tensor == Tensor(DType::float32, {2, 2}, plain, sizeof plain));
    const Dims kept = Ints{2, 2};
    CHECK(tensor == Tensor(kept, plain));
    CHECK(tensor != Tensor({4}, plain));
    CHECK(Tensor({0}, Floats{}).to_vector<float>().empty());

    const Tensor clone = tensor.clone();
    const Span<const float> elements = clone.data<float>();
    CHECK(elements.data() == tensor.data<const float>().data() && elements.data() != plain);
    CHECK(elements.size_bytes() == sizeof plain && elements.subspan(1).back() == 4 &&
          elements.subspan(1, 2).back() == 3);
    CHECK(elements.front() == 1 && elements[1] == 2);
}

TEST(a_wrong_type_or_length_is_an_error) {
    const Tensor tensor({2}, {1.f, 2.f});
    THROWS(invalid_argument, "type_mismatch", "float32, not int32", tensor.data<std::int32_t>());
    THROWS(invalid_argument, "type_mismatch", "not string", Tensor({0}, Floats{}).to_vector<std::string>());
    THROWS(invalid_argument, "size_mismatch", "2 elements", tensor.item<float>());
    THROWS(invalid_argument, "size_mismatch", "", Tensor({3}, {1.f, 2.f}));
    THROWS(invalid_argument, "size_mismatch", "", Tensor::from_strings({1}, {"a", "b"}));
}

TEST(strings_hold_any_bytes) {
    const Texts texts = {"", std::string("a\0\xff", 3)};
    const Tensor tensor = Tensor::from_strings({2}, texts);
    CHECK(tensor.to_vector<std::string>() == texts && tensor.string(1) == texts[1]);
    CHECK(tensor == Tensor::from_strings({2}, {std::string_view(), texts[1]}));
    CHECK(Tensor::from_strings({1}, std::list<const char *>{"word"}).item<std::string>() == "word");
    CHECK(Tensor::from_strings({0}, {}).element_count() == 0);
    THROWS(out_of_range, "index_out_of_range", "", tensor.string(2));
}

TEST(a_view_has_strides_and_names) {
    Floats memory = {1, 2, 3, 4, 5, 6};
    const Tensor view = Tensor::view({2, 3}, memory, {{4, 8}, {"row", "column"}});
    CHECK(view == Tensor({2, 3}, Floats{1, 3, 5, 2, 4, 6}) && view.dim_name(1) == "column");
    CHECK(view.is_column_major() && view.is_contiguous() && !view.is_row_major() && !view.is_writable());
    const auto [bytes, strides] = view.strided_data();
    CHECK(static_cast<const void *>(bytes.data()) == memory.data() && bytes.size() == 24 && same(strides, {4, 8}));
    CHECK(Tensor::writable_view({6}, memory).is_writable());
    THROWS(failed_precondition, "not_row_major", "", view.data<float>());
    THROWS(invalid_argument, "size_mismatch", "strides", Tensor::view({2, 3}, memory, {{4}}));
    THROWS(invalid_argument, "size_mismatch", "dim names", Tensor::view({2, 3}, memory, {{}, {"row"}}));
}

TEST(a_view_keeps_its_owner_for_as_long_as_the_model_has_it) {
    auto memory = std::make_shared<Floats>(Floats{1, 2});
    const std::weak_ptr<Floats> watch = memory;
    THROWS(invalid_argument, "size_mismatch", "", Tensor::view({3}, *memory, {{}, {}, memory}));
    CHECK(watch.use_count() == 1);

    Model model = model_of(doubler({2}));
    model.set_input("x", Tensor::view({2}, *memory, {{}, {}, memory}));
    memory->at(0) = 5;
    memory.reset();
    model.run();
    CHECK(model.output("y").to_vector<float>() == Floats{10, 4});
    model.reset();
    CHECK(watch.expired());
}

TEST(values_are_sequences_maps_and_optionals) {
    CHECK(Value::none().kind() == Kind::none);
    const Tensor scores({2}, {0.25f, 0.75f});
    CHECK(Value(scores).tensor() == scores);

    const Value sequence = Value::sequence(DType::float32, {scores, Tensor({}, {9.f})});
    CHECK(sequence.kind() == Kind::sequence && sequence.dtype() == DType::float32 && sequence.item_count() == 2);
    CHECK(sequence.item(1).tensor().item<float>() == 9);
    CHECK(Value::sequence(DType::int8, {}).items().empty());

    std::vector<Value> maps;
    maps.push_back(Value::map(Tensor::from_strings({2}, {"cat", "dog"}), scores));
    const Value all = Value::map_sequence(DType::string, DType::float32, maps);
    CHECK(all.key_dtype() == DType::string && all.item(0).entries().values == scores);
    CHECK(all.items()[0].to_map<std::string, float>() == std::map<std::string, float>{{"cat", 0.25f}, {"dog", 0.75f}});
    THROWS(invalid_argument, "type_mismatch", "string, not int64", maps[0].to_map<std::int64_t, float>());
}
