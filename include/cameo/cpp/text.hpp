// Text to a model's ids, and back.

#ifndef CAMEO_CPP_TEXT_HPP
#define CAMEO_CPP_TEXT_HPP

#include "tensor.hpp"

namespace cameo {

/// The tokens of some texts: a row for each, padded to one length. Model::set_encoding takes it.
class Encoding : public Handle<cameo_encoding> {
public:
    using Handle::Handle;

    /// "input_ids", "attention_mask", "token_type_ids", "sequence_ids" or "offsets", as int64.
    Tensor tensor(const Name &name) const {
        return detail::owned<Tensor>(cameo_encoding_get_tensor, get(), name.c_str());
    }

    /// For each row, how many tokens "max_length" cut from it.
    std::vector<std::size_t> truncated_counts() const {
        const auto counts = detail::lent<Span<const std::size_t>>(cameo_encoding_get_truncated_counts, get());
        return {counts.begin(), counts.end()};
    }
};

/// Turns text into a model's ids, and back.
class Tokenizer : public Handle<cameo_tokenizer> {
public:
    using Handle::Handle;

    /// Reads Hugging Face's tokenizer.json or SentencePiece's .model.
    explicit Tokenizer(const std::filesystem::path &path)
        : Tokenizer(detail::owned<Tokenizer>(cameo_make_tokenizer_from_file, Name(detail::path_bytes(path)).c_str())) {}

    static Tokenizer from_bytes(const void *bytes, std::size_t size) {
        return detail::owned<Tokenizer>(cameo_make_tokenizer_from_bytes, bytes, size);
    }

    /// It shares the vocabulary, and has a copy of the options.
    [[nodiscard]] Tokenizer clone() const { return detail::owned<Tokenizer>(cameo_tokenizer_clone, get()); }

    /// Such as "max_length", "pad_to" or "add_special_tokens".
    Tokenizer &set_option(const Name &key, const Name &value) {
        check(cameo_tokenizer_set_option(get(), key.c_str(), value.c_str()));
        return *this;
    }

    /// One more than the largest id.
    std::size_t piece_count() const { return detail::result<std::size_t>(cameo_tokenizer_get_piece_count, get()); }

    /// As the vocabulary spells it, such as "##ing".
    std::string piece(std::int64_t id) const {
        return std::string(detail::lent<std::string_view>(cameo_tokenizer_get_piece, get(), id));
    }
    std::int64_t id(std::string_view piece) const {
        return detail::result<std::int64_t>(cameo_tokenizer_get_id, get(), piece.data(), piece.size());
    }

    Encoding encode(std::string_view text) const {
        return detail::owned<Encoding>(cameo_tokenizer_encode, get(), text.data(), text.size());
    }

    Encoding encode_batch(const Strings &texts) const {
        return detail::owned<Encoding>(cameo_tokenizer_encode_batch, get(), texts.data(), texts.lengths(), nullptr,
                                       nullptr, texts.size());
    }

    /// Each row is a pair, such as a question and a passage.
    Encoding encode_batch(const Strings &firsts, const Strings &seconds) const {
        detail::expect_as_many(firsts.size(), "first texts", seconds.size(), "second texts");
        return detail::owned<Encoding>(cameo_tokenizer_encode_batch, get(), firsts.data(), firsts.lengths(),
                                       seconds.data(), seconds.lengths(), firsts.size());
    }

    /// Always UTF-8.
    std::string decode(const List<std::int64_t> &ids) const {
        return detail::owned<Tensor>(cameo_tokenizer_decode, get(), ids.data(), ids.size()).item<std::string>();
    }
};

/// Decodes ids that come a few at a time, as from a language model.
class Decoder : public Handle<cameo_decoder> {
public:
    using Handle::Handle;

    /// With the options that the tokenizer has now.
    explicit Decoder(const Tokenizer &tokenizer)
        : Decoder(detail::owned<Decoder>(cameo_make_decoder, tokenizer.get())) {}

    /// The text that these ids complete. It may be empty, and never ends within a character.
    std::string push(const List<std::int64_t> &ids) {
        return std::string(detail::lent<std::string_view>(cameo_decoder_push, get(), ids.data(), ids.size()));
    }

    /// The rest of the text. The decoder is then ready for a new one.
    std::string finish() { return std::string(detail::lent<std::string_view>(cameo_decoder_finish, get())); }
};

}  // namespace cameo

#endif
