// tests/folders/write.py says what these models do.
#include <cmath>

#include "support.hpp"

using Counts = std::vector<std::size_t>;

static std::string text_of(Generation generation) {
    std::string text;
    for (const Token &token : generation) text += token.text;
    return text;
}

TEST(a_generation_is_a_range) {
    const std::string folder = FOLDERS "/chat";
    std::string answer;
    const cameo::Generator generator(folder);
    cameo::Request request = generator.request();
    request.add_message("user", "Why is the sky blue?").set_option("max_tokens", "200");
    for (const cameo::Token &token : generator.generate(request)) answer += token.text;
    CHECK(answer == "Hi, \xc3\xa9!" && generator.generate(request).prompt_length() == generator.encode(request).size());
    CHECK(text_of(generator.generate(request.set_messages(R"([{"role": "user", "content": ""}])"))) == answer);
    CHECK(text_of(generator.generate(request.set_ids({'i'}).set_option("stop", "!"))) == ", \xc3\xa9");

    Generation generation = generator.generate(request.set_text("\n").set_option("max_tokens", "2"));
    const std::vector<Token> tokens(generation.begin(), generation.end());
    CHECK(tokens.size() == 2 && tokens[0].id == 'H' && std::isnan(tokens[0].logprob) && !generation.next());
    CHECK(tokens[0].finish_reason == FinishReason::none && tokens[1].finish_reason == FinishReason::length);
}

TEST(a_generation_can_be_cancelled_and_outlives_its_generator) {
    const RunOptions options;
    Generation generation = [&] {
        const Generator generator(FOLDERS "/chat", GeneratorBuilder().set_option("context_length", "9"));
        CHECK(generator.context_length() == 9);
        THROWS(out_of_range, "too_long", "9 tokens", generator.generate(generator.request().set_text("123456789")));
        return generator.generate(generator.request().set_text("\n"), options);
    }();
    CHECK(generation.next()->text == "H");
    options.cancel();
    THROWS(cancelled, "cancelled", "request", generation.next());
}

TEST(texts_are_embedded_and_scored) {
    const Embedder embedder(FOLDERS "/embedder", EmbedderBuilder().set_option("max_length", "4"));
    const TextResults found = embedder.embed({"cat", "dog dog cat"});
    CHECK(embedder.width() == 2 && embedder.max_length() == 4 && found.values().to_vector<float>() == Floats{1, 0, 0, 1});
    CHECK(found.token_counts() == Counts{3, 5} && found.truncated_counts() == Counts{0, 1});
    CHECK(embedder.embed({""}, "query").values().to_vector<float>() == Floats{0, 1});

    const Reranker reranker(FOLDERS "/reranker", RerankerBuilder().set_option("threads", "1"));
    CHECK(reranker.max_length() == 8 && reranker.score("dog", {"cat cat", ""}).values().to_vector<float>() == Floats{2, 0});
    THROWS(not_found, "file_not_found", "nowhere", Reranker("nowhere"));
}
