#include "support.hpp"

static Tokenizer small_tokenizer() {
    const std::string_view json = R"({
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": true},
        "model": {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##",
                  "max_input_chars_per_word": 100,
                  "vocab": {"[PAD]": 0, "[UNK]": 1, "cat": 2, "##s": 3, "sleep": 4}}})";
    return Tokenizer::from_bytes(json.data(), json.size());
}

static Ints ids_of(const Encoding &encoding) { return encoding.tensor("input_ids").to_vector<std::int64_t>(); }

TEST(text_becomes_ids) {
    const Tokenizer tokenizer = small_tokenizer();
    CHECK(tokenizer.piece_count() == 5 && tokenizer.piece(3) == "##s" && tokenizer.id("cat") == 2);
    CHECK(ids_of(tokenizer.encode("cats sleep")) == Ints{2, 3, 4} && ids_of(tokenizer.encode({})).empty());
    CHECK(ids_of(tokenizer.encode_batch({"cats", "sleep"})) == Ints{2, 3, 4, 0});
    CHECK(ids_of(tokenizer.encode_batch(Texts{"sleep"}, {"cats"})) == Ints{4, 2, 3});
    CHECK(ids_of(tokenizer.clone().set_option("max_length", "1").encode("cats")) == Ints{2});
    THROWS(invalid_argument, "size_mismatch", "2 and 1", tokenizer.encode_batch({"cat", "cat"}, {"sleep"}));
    THROWS(not_found, "file_not_found", "nowhere.json", Tokenizer("nowhere.json"));
}

TEST(an_encoding_counts_the_tokens_that_were_cut) {
    const Encoding encoding = small_tokenizer().set_option("max_length", "1").encode_batch({"cats sleep", "cat"});
    CHECK(encoding.truncated_counts() == std::vector<std::size_t>{2, 0});
}

TEST(ids_become_text) {
    CHECK(small_tokenizer().decode({2, 3, 4}) == "cats sleep");
    Decoder decoder(small_tokenizer());
    std::string text;
    for (const std::int64_t id : {2, 3, 4}) text += decoder.push({id});
    CHECK(text + decoder.finish() == "cats sleep");
}

TEST(an_encoding_feeds_a_model_whose_output_is_pooled) {
    ModelDataBuilder graph(21);
    graph.add_input("input_ids", DType::int64, {-1, -1}).add_output("states");
    graph.add_parameter("table", Tensor({5, 2}, Floats{9, 9, 9, 9, 2, 0, 4, 8, 0, 2}));
    Model model = model_of(graph.add_node("", "Gather", {"table", "input_ids"}, {"states"}));
    const Encoding encoding = small_tokenizer().encode_batch({"cats", "sleep"});
    model.set_encoding(encoding);
    model.run();

    const Tensor states = model.output("states");
    CHECK(states.pool(Pooling::mean, encoding.tensor("attention_mask")).to_vector<float>() == Floats{3, 4, 0, 2});
    CHECK(states.pool(Pooling::first).normalize().to_vector<float>() == Floats{1, 0, 0, 1});
}
