// Embedding and reranking.

#ifndef CAMEO_CPP_EMBEDDER_HPP
#define CAMEO_CPP_EMBEDDER_HPP

#include "run.hpp"
#include "tensor.hpp"

namespace cameo {

/// What an Embedder or a Reranker gives, in the order of the texts.
class TextResults : public Handle<cameo_text_results> {
public:
    using Handle::Handle;

    /// Float32 vectors of [texts, width], or scores of [texts].
    Tensor values() const { return detail::owned<Tensor>(cameo_text_results_get_values, get()); }

    /// The tokens of each whole text, with its prompt or query and its special tokens.
    std::vector<std::size_t> token_counts() const { return counts(cameo_text_results_get_token_counts); }

    /// How many of those were cut off, because the text is longer than the model takes.
    std::vector<std::size_t> truncated_counts() const { return counts(cameo_text_results_get_truncated_counts); }

private:
    std::vector<std::size_t> counts(decltype(&cameo_text_results_get_token_counts) function) const {
        const auto lent = detail::lent<Span<const std::size_t>>(function, get());
        return {lent.begin(), lent.end()};
    }
};

/// The options that an Embedder is loaded with.
class EmbedderBuilder : public Handle<cameo_embedder_builder> {
public:
    using Handle::Handle;

    EmbedderBuilder() : EmbedderBuilder(detail::owned<EmbedderBuilder>(cameo_make_embedder_builder)) {}

    /// Such as "threads", "precision", "pooling" or "overflow".
    EmbedderBuilder &set_option(const Name &key, const Name &value) {
        check(cameo_embedder_builder_set_option(get(), key.c_str(), value.c_str()));
        return *this;
    }
};

/// Turns texts into vectors. The texts of all threads that share it run as the same batches.
class Embedder : public Handle<cameo_embedder> {
public:
    using Handle::Handle;

    /// Loads the model in a folder. The path may also be one of its ONNX files.
    explicit Embedder(const std::filesystem::path &path, const EmbedderBuilder &builder = {},
                      const RunOptions &options = {})
        : Embedder(detail::owned<Embedder>(cameo_make_embedder, Name(detail::path_bytes(path)).c_str(),
                                           detail::required(builder), detail::required(options))) {}

    std::size_t width() const { return detail::result<std::size_t>(cameo_embedder_get_width, get()); }
    std::size_t max_length() const { return detail::result<std::size_t>(cameo_embedder_get_max_length, get()); }

    /// The prompt's name is "query", "document" or one of the folder's; empty for its default.
    TextResults embed(const Strings &texts, const Name &prompt_name = "", const RunOptions &options = {}) const {
        const char *name = *prompt_name.c_str() ? prompt_name.c_str() : nullptr;
        return detail::owned<TextResults>(cameo_embed, get(), texts.data(), texts.lengths(), texts.size(), name,
                                          detail::required(options));
    }
};

/// The options that a Reranker is loaded with.
class RerankerBuilder : public Handle<cameo_reranker_builder> {
public:
    using Handle::Handle;

    RerankerBuilder() : RerankerBuilder(detail::owned<RerankerBuilder>(cameo_make_reranker_builder)) {}

    /// Such as "threads", "precision", "activation" or "overflow".
    RerankerBuilder &set_option(const Name &key, const Name &value) {
        check(cameo_reranker_builder_set_option(get(), key.c_str(), value.c_str()));
        return *this;
    }
};

/// A cross-encoder. The passages of all threads that share it run as the same batches.
class Reranker : public Handle<cameo_reranker> {
public:
    using Handle::Handle;

    /// Loads the model in a folder. The path may also be one of its ONNX files.
    explicit Reranker(const std::filesystem::path &path, const RerankerBuilder &builder = {},
                      const RunOptions &options = {})
        : Reranker(detail::owned<Reranker>(cameo_make_reranker, Name(detail::path_bytes(path)).c_str(),
                                           detail::required(builder), detail::required(options))) {}

    std::size_t max_length() const { return detail::result<std::size_t>(cameo_reranker_get_max_length, get()); }

    /// How well each passage answers the query. Higher is better.
    TextResults score(std::string_view query, const Strings &passages, const RunOptions &options = {}) const {
        return detail::owned<TextResults>(cameo_rerank, get(), query.data(), query.size(), passages.data(),
                                          passages.lengths(), passages.size(), detail::required(options));
    }
};

}  // namespace cameo

#endif
