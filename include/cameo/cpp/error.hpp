// Errors, and how they become exceptions and back.

#ifndef CAMEO_CPP_ERROR_HPP
#define CAMEO_CPP_ERROR_HPP

#include <atomic>
#include <cstdint>
#include <memory>
#include <new>
#include <stdexcept>
#include <string>
#include <string_view>

#include "../cameo.h"

namespace cameo {

/// The kind of a failure. The numbers are those of the canonical status set.
enum class Code : std::int32_t {
    cancelled = CAMEO_CANCELLED,
    invalid_argument = CAMEO_INVALID_ARGUMENT,
    deadline_exceeded = CAMEO_DEADLINE_EXCEEDED,
    not_found = CAMEO_NOT_FOUND,
    already_exists = CAMEO_ALREADY_EXISTS,
    permission_denied = CAMEO_PERMISSION_DENIED,
    resource_exhausted = CAMEO_RESOURCE_EXHAUSTED,
    failed_precondition = CAMEO_FAILED_PRECONDITION,
    out_of_range = CAMEO_OUT_OF_RANGE,
    unimplemented = CAMEO_UNIMPLEMENTED,
    internal = CAMEO_INTERNAL,
    unavailable = CAMEO_UNAVAILABLE,
    data_loss = CAMEO_DATA_LOSS,
};

namespace detail {
struct Errors;
}

/// Why a call failed. what() says what went wrong and where, for people to read.
class Error : public std::runtime_error {
public:
    /// For a custom operator to throw.
    Error(Code code, const std::string &message) : Error(code, "custom_operator", message) {}

    Code code() const noexcept { return code_; }

    /// A stable name for the cause, such as "output_not_found". It is never freed.
    std::string_view reason() const noexcept { return reason_; }

private:
    friend detail::Errors;

    // The library's own error, so that a callback can hand it back unchanged. Copies share it.
    struct Original {
        std::atomic<cameo_error *> error{nullptr};
        ~Original() { cameo_delete_error(error.load()); }
    };

    Error(Code code, const char *reason, const std::string &message)
        : std::runtime_error(message), code_(code), reason_(reason) {}

    Code code_;
    const char *reason_;
    std::shared_ptr<Original> original_;
};

namespace detail {

struct Errors {
    [[noreturn]] static void raise(cameo_error *error) {
        Error::Original until_thrown{error};
        Error thrown(Code{cameo_error_get_code(error)}, cameo_error_get_reason(error), cameo_error_get_message(error));
        thrown.original_ = std::make_shared<Error::Original>();
        thrown.original_->error = until_thrown.error.exchange(nullptr);
        throw thrown;
    }

    // For what only C++ can see, such as a wrong template argument.
    [[noreturn]] static void refuse(const char *reason, const std::string &message) {
        throw Error(Code::invalid_argument, reason, message);
    }

    // Runs the body of a callback. Nothing may unwind into the library.
    template <class Body>
    static cameo_error *catch_all(const Body &body) noexcept {
        try {
            body();
            return nullptr;
        } catch (const Error &error) {
            cameo_error *original = error.original_ ? error.original_->error.exchange(nullptr) : nullptr;
            return original ? original : cameo_make_error(static_cast<std::int32_t>(error.code()), error.what());
        } catch (const std::bad_alloc &error) {
            return cameo_make_error(CAMEO_RESOURCE_EXHAUSTED, error.what());
        } catch (const std::exception &error) {
            return cameo_make_error(CAMEO_INVALID_ARGUMENT, error.what());
        } catch (...) {
            return cameo_make_error(CAMEO_INVALID_ARGUMENT, "the callback threw what is not a std::exception");
        }
    }
};

}  // namespace detail

/// Takes what a C function returned, and throws it unless it is null.
inline void check(cameo_error *error) {
    if (error) detail::Errors::raise(error);
}

}  // namespace cameo

#endif
