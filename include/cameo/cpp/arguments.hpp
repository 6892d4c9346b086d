// Types of parameters, which are made implicitly. All but List borrow from what they are made of.

#ifndef CAMEO_CPP_ARGUMENTS_HPP
#define CAMEO_CPP_ARGUMENTS_HPP

#include <filesystem>
#include <initializer_list>
#include <vector>

#include "error.hpp"
#include "span.hpp"

namespace cameo {

/// Numbers in braces, or in any contiguous range: a vector, an array or a span. It has a copy of them.
template <class T>
class List {
public:
    List() = default;
    List(std::initializer_list<T> items) : items_(items) {}
    template <class Range, class = detail::IfRangeOf<const Range, const T>>
    List(const Range &items) : items_(std::data(items), std::data(items) + std::size(items)) {}

    const T *data() const noexcept { return items_.data(); }
    std::size_t size() const noexcept { return items_.size(); }

private:
    std::vector<T> items_;
};

using Dims = List<std::int64_t>;

/// A name, a key or an option's value: a C string, a string or a string_view, without a NUL in it.
class Name {
public:
    Name(const char *text) : text_(text) {
        if (!text) detail::Errors::refuse("null_argument", "a name is a null pointer");
    }
    Name(const std::string &text) : text_(text.c_str()) { refuse_nul(text); }
    Name(std::string_view text) : copy_(text), text_(copy_.c_str()) { refuse_nul(text); }
    Name(const Name &) = delete;
    Name &operator=(const Name &) = delete;

    const char *c_str() const noexcept { return text_; }

private:
    static void refuse_nul(std::string_view text) {
        const std::size_t at = text.find('\0');
        if (at == text.npos) return;
        detail::Errors::refuse("invalid_argument", "there is a NUL after \"" + std::string(text.substr(0, at)) + '"');
    }

    std::string copy_;
    const char *text_;
};

/// Texts in braces, or in a container of strings, string_views or C strings.
class Strings {
public:
    Strings() = default;
    Strings(std::initializer_list<std::string_view> texts) { add(texts); }
    // A range that makes its strings as it goes is refused, since they would not last.
    template <class Range, class Item = decltype(*std::begin(std::declval<const Range &>())),
              class = std::enable_if_t<std::is_convertible_v<Item, std::string_view> &&
                                       (std::is_lvalue_reference_v<Item> || std::is_trivially_copyable_v<Item>)>>
    Strings(const Range &texts) {
        add(texts);
    }

    const char *const *data() const noexcept { return starts_.data(); }
    const std::size_t *lengths() const noexcept { return lengths_.data(); }
    std::size_t size() const noexcept { return starts_.size(); }

private:
    template <class Range>
    void add(const Range &texts) {
        for (const std::string_view text : texts) {
            starts_.push_back(text.empty() ? "" : text.data());
            lengths_.push_back(text.size());
        }
    }

    std::vector<const char *> starts_;
    std::vector<std::size_t> lengths_;
};

/// Tensors or values, in braces or in a container. They stay the caller's.
template <class T>
class Handles {
    using Pointer = decltype(std::declval<const T &>().get());
    struct Item {
        Item(const T &handle) noexcept : pointer(handle.get()) {}
        Pointer pointer;
    };

public:
    Handles() = default;
    Handles(std::initializer_list<Item> items) {
        for (const Item &item : items) pointers_.push_back(item.pointer);
    }
    template <class Range, class = std::enable_if_t<
                               std::is_same_v<decltype(*std::cbegin(std::declval<const Range &>())), const T &> ||
                               std::is_same_v<decltype(*std::cbegin(std::declval<const Range &>())), T &>>>
    Handles(const Range &items) {
        for (const T &item : items) pointers_.push_back(item.get());
    }

    const Pointer *data() const noexcept { return pointers_.data(); }
    std::size_t size() const noexcept { return pointers_.size(); }

private:
    std::vector<Pointer> pointers_;
};

namespace detail {

// For two arrays that C takes with one count.
inline void expect_as_many(std::size_t count, const char *what, std::size_t other_count, const char *other) {
    if (count == other_count) return;
    Errors::refuse("size_mismatch", std::string("the ") + what + " and the " + other + " differ in number: " +
                                        std::to_string(count) + " and " + std::to_string(other_count));
}

// Copies of texts, for a call that wants each to end in NUL.
class CStrings {
public:
    explicit CStrings(const Strings &texts) {
        for (std::size_t i = 0; i < texts.size(); i++) copies_.emplace_back(texts.data()[i], texts.lengths()[i]);
        for (const std::string &copy : copies_) starts_.push_back(Name(copy).c_str());
    }
    CStrings(const CStrings &) = delete;
    CStrings &operator=(const CStrings &) = delete;

    const char *const *data() const noexcept { return starts_.data(); }

private:
    std::vector<std::string> copies_;
    std::vector<const char *> starts_;
};

// UTF-8 on Windows, and the path's own bytes elsewhere.
inline std::string path_bytes(const std::filesystem::path &path) {
#ifdef _WIN32
    const auto text = path.u8string();
    return std::string(text.begin(), text.end());
#else
    return path.native();
#endif
}

}  // namespace detail

}  // namespace cameo

#endif
