// What the C++ tests share. Each failure ends the program, saying where it was.
#pragma once

#include <algorithm>
#include <cameo/cameo.hpp>
#include <cstdio>
#include <cstdlib>

using namespace cameo;
using Floats = std::vector<float>;
using Ints = std::vector<std::int64_t>;
using Texts = std::vector<std::string>;

inline std::vector<void (*)()> tests;

#define TEST(name)                                                         \
    static void name();                                                    \
    [[maybe_unused]] static const auto name##_ = tests.emplace_back(name); \
    static void name()
#define CHECK(...) ((__VA_ARGS__) ? void() : fail(__FILE__, __LINE__, #__VA_ARGS__))
// The expression must throw an Error with this code and reason, and with `words` in its message.
#define THROWS(code, reason, words, ...) \
    expect_error([&] { static_cast<void>(__VA_ARGS__); }, Code::code, reason, words, __FILE__, __LINE__)
// Whether an expression compiles, where `it` is of the given type.
#define COMPILES(Type, ...) compiles<Type>([](auto &&it) -> decltype(static_cast<void>(__VA_ARGS__)) {})

[[noreturn]] inline void fail(const char *file, int line, const std::string &what) {
    std::fprintf(stderr, "%s:%d: %s\n", file, line, what.c_str());
    std::abort();
}

template <class Body>
void expect_error(Body body, Code code, std::string_view reason, const char *words, const char *file, int line) {
    try {
        body();
    } catch (const Error &error) {
        const std::string message = error.what();
        if (error.code() == code && error.reason() == reason && message.find(words) != message.npos) return;
        fail(file, line, std::to_string(int(error.code())) + ' ' + std::string(error.reason()) + ": " + message);
    }
    fail(file, line, "nothing was thrown");
}

template <class Type, class Use>
constexpr bool compiles(Use) {
    return std::is_invocable_v<Use, Type>;
}

inline bool same(Span<const std::int64_t> dims, const Ints &expected) {
    return Ints(dims.begin(), dims.end()) == expected;
}

inline Model model_of(const ModelDataBuilder &graph) {
    const ModelData data = graph.build();
    return ModelBuilder(ProfileTable(data)).build(data);
}

// y = x + x, for x of these dims.
inline ModelDataBuilder doubler(const Dims &dims) {
    ModelDataBuilder graph(21);
    graph.add_input("x", DType::float32, dims).add_node("", "Add", {"x", "x"}, {"y"}).add_output("y");
    return graph;
}
