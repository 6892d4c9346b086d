// Ownership of the C API's handles, and the ways in which its functions give results.

#ifndef CAMEO_CPP_HANDLE_HPP
#define CAMEO_CPP_HANDLE_HPP

#include "arguments.hpp"

namespace cameo {

/// Tells a constructor to take over a C handle: Model(cameo::adopt, pointer).
struct Adopt {
    explicit Adopt() = default;
};
inline constexpr Adopt adopt{};

namespace detail {

struct Delete {
    void operator()(cameo_decoder *handle) const noexcept { cameo_delete_decoder(handle); }
    void operator()(cameo_embedder *handle) const noexcept { cameo_delete_embedder(handle); }
    void operator()(cameo_embedder_builder *handle) const noexcept { cameo_delete_embedder_builder(handle); }
    void operator()(cameo_encoding *handle) const noexcept { cameo_delete_encoding(handle); }
    void operator()(cameo_generation *handle) const noexcept { cameo_delete_generation(handle); }
    void operator()(cameo_generator *handle) const noexcept { cameo_delete_generator(handle); }
    void operator()(cameo_generator_builder *handle) const noexcept { cameo_delete_generator_builder(handle); }
    void operator()(cameo_model *handle) const noexcept { cameo_delete_model(handle); }
    void operator()(cameo_model_builder *handle) const noexcept { cameo_delete_model_builder(handle); }
    void operator()(cameo_model_data *handle) const noexcept { cameo_delete_model_data(handle); }
    void operator()(cameo_model_data_builder *handle) const noexcept { cameo_delete_model_data_builder(handle); }
    void operator()(cameo_pixel_converter *handle) const noexcept { cameo_delete_pixel_converter(handle); }
    void operator()(cameo_profile_table *handle) const noexcept { cameo_delete_profile_table(handle); }
    void operator()(cameo_profile_table_builder *handle) const noexcept { cameo_delete_profile_table_builder(handle); }
    void operator()(cameo_request *handle) const noexcept { cameo_delete_request(handle); }
    void operator()(cameo_reranker *handle) const noexcept { cameo_delete_reranker(handle); }
    void operator()(cameo_reranker_builder *handle) const noexcept { cameo_delete_reranker_builder(handle); }
    void operator()(cameo_run_options *handle) const noexcept { cameo_delete_run_options(handle); }
    void operator()(cameo_tensor *handle) const noexcept { cameo_delete_tensor(handle); }
    void operator()(cameo_text_results *handle) const noexcept { cameo_delete_text_results(handle); }
    void operator()(cameo_timeline *handle) const noexcept { cameo_delete_timeline(handle); }
    void operator()(cameo_tokenizer *handle) const noexcept { cameo_delete_tokenizer(handle); }
    void operator()(cameo_value *handle) const noexcept { cameo_delete_value(handle); }
};

}  // namespace detail

/// What every owning class has. One that was moved from is empty, and throws if it is used.
template <class Raw>
class Handle {
public:
    Handle(Adopt, Raw *raw) noexcept : raw_(raw) {}

    /// The C handle, which stays this object's.
    Raw *get() noexcept { return raw_.get(); }
    const Raw *get() const noexcept { return raw_.get(); }

    /// Gives up the C handle, for the caller to delete.
    [[nodiscard]] Raw *release() noexcept { return raw_.release(); }

    explicit operator bool() const noexcept { return raw_ != nullptr; }

protected:
    Handle(Handle &&) noexcept = default;
    Handle &operator=(Handle &&) noexcept = default;
    ~Handle() = default;

private:
    std::unique_ptr<Raw, detail::Delete> raw_;
};

namespace detail {

// For a parameter where C takes NULL to mean "none": an empty handle must not pass for that.
template <class Raw>
const Raw *required(const Handle<Raw> &handle) {
    if (!handle) Errors::refuse("null_argument", "an argument is a handle that was moved from");
    return handle.get();
}

// Calls a function whose last parameter is its result.
template <class T, class Function, class... Arguments>
T result(Function function, Arguments... arguments) {
    T out{};
    check(function(arguments..., &out));
    return out;
}

// Likewise, where that is a new handle.
template <class Owner, class Function, class... Arguments>
Owner owned(Function function, Arguments... arguments) {
    return Owner(adopt, result<decltype(std::declval<Owner &>().get())>(function, arguments...));
}

// Calls a function whose last two parameters are the start and the length of an array.
template <class View, class Function, class... Arguments>
View lent(Function function, Arguments... arguments) {
    const typename View::value_type *start = nullptr;
    const auto length = result<std::size_t>(function, arguments..., &start);
    return View(start, length);
}

// Gathers item(0), item(1) and so on.
template <class Item>
auto gather(std::size_t count, const Item &item) {
    std::vector<decltype(item(count))> items;
    items.reserve(count);
    for (std::size_t index = 0; index < count; index++) items.push_back(item(index));
    return items;
}

// A cameo_release_callback for a context that was made with new.
template <class T>
void destroy(void *context) noexcept {
    delete static_cast<T *>(context);
}

}  // namespace detail

}  // namespace cameo

#endif
