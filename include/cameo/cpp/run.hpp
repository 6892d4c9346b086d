// What can end a run, a load or a build early, and where its time went.

#ifndef CAMEO_CPP_RUN_HPP
#define CAMEO_CPP_RUN_HPP

#include <chrono>
#include <cmath>

#include "handle.hpp"

namespace cameo {

/// What can end a run early. Make one for each request, so that a late cancel cannot hit the next.
class RunOptions : public Handle<cameo_run_options> {
public:
    using Handle::Handle;

    RunOptions() : RunOptions(detail::owned<RunOptions>(cameo_make_run_options)) {}

    /// Limits the time of each call, from its start. It takes any duration. Unlike in C, zero or less is
    /// the shortest limit, so that `deadline - now` is right when the deadline has passed.
    RunOptions &set_timeout(std::chrono::duration<double, std::micro> timeout) {
        const double microseconds = std::fmin(std::fmax(std::ceil(timeout.count()), 1.0), 1e18);
        check(cameo_run_options_set_timeout(get(), static_cast<std::uint64_t>(microseconds)));
        return *this;
    }

    RunOptions &clear_timeout() {
        check(cameo_run_options_set_timeout(get(), 0));
        return *this;
    }

    /// Has each call ask should_abort() about every 50 ms, on the calling thread. If that returns true or
    /// throws, the call is cancelled.
    template <class Callback>
    RunOptions &set_abort_callback(Callback should_abort) {
        auto context = std::make_unique<Callback>(std::move(should_abort));
        const auto call = [](void *held) noexcept {
            bool aborts = true;
            cameo_delete_error(detail::Errors::catch_all([&] { aborts = (*static_cast<const Callback *>(held))(); }));
            return aborts;
        };
        check(cameo_run_options_set_abort_callback(get(), call, detail::destroy<Callback>, context.get()));
        static_cast<void>(context.release());  // Only a call that succeeds takes it.
        return *this;
    }

    /// Ends every call that has these options, now or later. Any thread may call it.
    void cancel() const { check(cameo_run_options_cancel(get())); }
};

/// Where the time of one run went.
class Timeline : public Handle<cameo_timeline> {
public:
    using Handle::Handle;

    struct Step {
        /// The name and the operator of the model's node that it was made from.
        std::string node, op_type;
        /// What ran for it. Kinds may change from version to version.
        std::string kind;
        std::chrono::nanoseconds time;
        /// The multiplications and additions of its products and convolutions, done the plain way.
        std::uint64_t operations;
        /// The size of its inputs and outputs.
        std::uint64_t bytes;
    };

    /// A copy, with one for each node that is left after optimizing.
    std::vector<Step> steps() const {
        return detail::gather(
            detail::result<std::size_t>(cameo_timeline_get_step_count, get()), [&](std::size_t index) {
                const char *node = nullptr, *op_type = nullptr, *kind = nullptr;
                std::uint64_t nanoseconds = 0, operations = 0, bytes = 0;
                check(cameo_timeline_get_step_names(get(), index, &node, &op_type, &kind));
                check(cameo_timeline_get_step_cost(get(), index, &nanoseconds, &operations, &bytes));
                return Step{node, op_type, kind, std::chrono::nanoseconds(nanoseconds), operations, bytes};
            });
    }

    /// JSON in Chrome's trace format, which Perfetto opens.
    std::string chrome_trace() const { return detail::result<const char *>(cameo_timeline_get_chrome_trace, get()); }
};

}  // namespace cameo

#endif
