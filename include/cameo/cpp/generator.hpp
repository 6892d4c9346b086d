// Text generation and chat.

#ifndef CAMEO_CPP_GENERATOR_HPP
#define CAMEO_CPP_GENERATOR_HPP

#include <iterator>
#include <optional>
#include <utility>

#include "run.hpp"
#include "tensor.hpp"

namespace cameo {

/// Why a token is the last.
enum class FinishReason : std::int32_t {
    none = CAMEO_FINISH_NONE,
    end = CAMEO_FINISH_END,
    stop = CAMEO_FINISH_STOP,
    length = CAMEO_FINISH_LENGTH,
};

struct Token {
    std::int64_t id;
    /// What it completes, in whole characters. It may be empty.
    std::string text;
    /// NaN without the option "logprobs".
    float logprob;
    FinishReason finish_reason;
};

/// A prompt and its options, from Generator::request. It can be used many times.
class Request : public Handle<cameo_request> {
public:
    using Handle::Handle;

    Request &set_text(std::string_view text) {
        check(cameo_request_set_text(get(), text.data(), text.size()));
        return *this;
    }

    Request &set_ids(const List<std::int64_t> &ids) {
        check(cameo_request_set_ids(get(), ids.data(), ids.size()));
        return *this;
    }

    Request &add_message(const Name &role, std::string_view content) {
        check(cameo_request_add_message(get(), role.c_str(), content.data(), content.size()));
        return *this;
    }

    /// A JSON list of messages.
    Request &set_messages(const Name &json) {
        check(cameo_request_set_messages(get(), json.c_str()));
        return *this;
    }

    /// Such as "max_tokens", "temperature", "stop" or "json_schema".
    Request &set_option(const Name &key, const Name &value) {
        check(cameo_request_set_option(get(), key.c_str(), value.c_str()));
        return *this;
    }
};

/// An input range of a request's tokens, which are computed as they are taken. Destroying it abandons the request.
class Generation : public Handle<cameo_generation> {
public:
    using Handle::Handle;

    class iterator {
    public:
        using iterator_category = std::input_iterator_tag;
        using value_type = Token;
        using difference_type = std::ptrdiff_t;
        using pointer = const Token *;
        using reference = const Token &;

        iterator() = default;
        explicit iterator(Generation &generation) : generation_(&generation), token_(generation.next()) {}

        reference operator*() const { return *token_; }
        pointer operator->() const { return &*token_; }
        iterator &operator++() { return *this = iterator(*generation_); }
        iterator operator++(int) { return std::exchange(*this, iterator(*generation_)); }
        bool operator==(const iterator &other) const noexcept { return !token_ == !other.token_; }
        bool operator!=(const iterator &other) const noexcept { return !(*this == other); }

    private:
        Generation *generation_ = nullptr;
        std::optional<Token> token_;
    };

    iterator begin() { return iterator(*this); }
    iterator end() const noexcept { return {}; }

    /// Empty after the last token.
    std::optional<Token> next() {
        const auto id = detail::result<std::int64_t>(cameo_generation_next, get(), options_);
        if (id < 0) return std::nullopt;
        return Token{id, std::string(detail::lent<std::string_view>(cameo_generation_get_text, get())),
                     detail::result<float>(cameo_generation_get_logprob, get()),
                     FinishReason{detail::result<std::int32_t>(cameo_generation_get_finish_reason, get())}};
    }

    std::size_t prompt_length() const { return detail::result<std::size_t>(cameo_generation_get_prompt_length, get()); }

private:
    friend class Generator;
    const cameo_run_options *options_ = nullptr;
};

/// The options that a Generator is loaded with.
class GeneratorBuilder : public Handle<cameo_generator_builder> {
public:
    using Handle::Handle;

    GeneratorBuilder() : GeneratorBuilder(detail::owned<GeneratorBuilder>(cameo_make_generator_builder)) {}

    /// Such as "threads", "context_length" or "cache_type".
    GeneratorBuilder &set_option(const Name &key, const Name &value) {
        check(cameo_generator_builder_set_option(get(), key.c_str(), value.c_str()));
        return *this;
    }
};

/// A language model. The requests of all threads that share it run as one batch.
class Generator : public Handle<cameo_generator> {
public:
    using Handle::Handle;

    /// Loads the model in a folder. The path may also be one of its ONNX files.
    explicit Generator(const std::filesystem::path &path, const GeneratorBuilder &builder = {},
                       const RunOptions &options = {})
        : Generator(detail::owned<Generator>(cameo_make_generator, Name(detail::path_bytes(path)).c_str(),
                                             detail::required(builder), detail::required(options))) {}

    /// With an empty prompt, and the folder's settings as its options.
    Request request() const { return detail::owned<Request>(cameo_make_request, get()); }

    /// The most tokens of a prompt and its answer together.
    std::size_t context_length() const {
        return detail::result<std::size_t>(cameo_generator_get_context_length, get());
    }

    /// The ids that a request starts from.
    std::vector<std::int64_t> encode(const Request &request) const {
        return detail::owned<Tensor>(cameo_generator_encode, get(), request.get()).to_vector<std::int64_t>();
    }

    Generation generate(const Request &request) const {
        return detail::owned<Generation>(cameo_generate, get(), request.get());
    }

    /// The options must outlive the generation.
    Generation generate(const Request &request, const RunOptions &options) const {
        Generation generation = generate(request);
        generation.options_ = detail::required(options);
        return generation;
    }
    Generation generate(const Request &request, const RunOptions &&options) const = delete;
};

}  // namespace cameo

#endif
