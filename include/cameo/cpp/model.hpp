// Models, and their builder.

#ifndef CAMEO_CPP_MODEL_HPP
#define CAMEO_CPP_MODEL_HPP

#include "profile_table.hpp"
#include "run.hpp"
#include "text.hpp"

namespace cameo {

/// A model that is ready to run, on one thread at a time.
class Model : public Handle<cameo_model> {
public:
    using Handle::Handle;

    /// From an ONNX file, with its declared inputs and outputs and the default options.
    explicit Model(const std::filesystem::path &path)
        : Model(detail::owned<Model>(cameo_make_model_from_onnx, Name(detail::path_bytes(path)).c_str())) {}

    /// A model for another thread. It shares the weights and the thread pool, and has no inputs or buffers.
    [[nodiscard]] Model clone() const { return detail::owned<Model>(cameo_model_clone, get()); }

    std::vector<Port> input_ports() const & {
        return detail::ports(cameo_model_get_input_count, cameo_model_get_input_port, get());
    }
    std::vector<Port> output_ports() const & {
        return detail::ports(cameo_model_get_output_count, cameo_model_get_output_port, get());
    }
    void input_ports() const && = delete;
    void output_ports() const && = delete;

    /// Until it is replaced or the model is reset. The model takes a reference, so a temporary will do.
    void set_input(const Name &name, const Tensor &tensor) {
        check(cameo_model_set_input(get(), name.c_str(), tensor.get()));
    }
    void set_input(const Name &name, const Value &value) {
        check(cameo_model_set_input_value(get(), name.c_str(), value.get()));
    }

    /// Sets those that the model has of "input_ids", "attention_mask" and "token_type_ids".
    void set_encoding(const Encoding &encoding) { check(cameo_model_set_encoding(get(), encoding.get())); }

    /// Has later runs write an output to a Tensor::writable_view.
    void bind_output(const Name &name, const Tensor &view) {
        check(cameo_model_bind_output(get(), name.c_str(), view.get()));
    }
    void unbind_output(const Name &name) { check(cameo_model_unbind_output(get(), name.c_str())); }

    void run() { check(cameo_model_run(get(), nullptr)); }
    void run(const RunOptions &options) { check(cameo_model_run(get(), detail::required(options))); }

    /// Runs, and times each step.
    Timeline run_timed() { return detail::owned<Timeline>(cameo_model_run_timed, get(), nullptr); }
    Timeline run_timed(const RunOptions &options) {
        return detail::owned<Timeline>(cameo_model_run_timed, get(), detail::required(options));
    }

    /// An output of the last run. Later runs, and destroying the model, leave it as it is.
    Tensor output(const Name &name) { return detail::owned<Tensor>(cameo_model_get_output, get(), name.c_str()); }

    /// Likewise, for one that may be a sequence, a map or an empty optional.
    Value output_value(const Name &name) {
        return detail::owned<Value>(cameo_model_get_output_value, get(), name.c_str());
    }

    /// A writable view that owns its elements, and their address.
    struct Taken {
        Tensor tensor;
        void *data;
    };

    /// Takes an output out of the model, to change it in place. It is copied only if something shares it.
    Taken take_output(const Name &name) {
        cameo_tensor *tensor = nullptr;
        void *const data = detail::result<void *>(cameo_model_take_output, get(), name.c_str(), &tensor);
        return {Tensor(adopt, tensor), data};
    }

    /// A state, which nothing ever changes. set_input brings it back, or gives it to a clone.
    Tensor state(const Name &name) const { return detail::owned<Tensor>(cameo_model_get_state, get(), name.c_str()); }

    /// Keeps the first `length` entries along an axis of one state, or of all.
    void truncate_state(const Name &name, std::int64_t axis, std::size_t length) {
        check(cameo_model_truncate_state(get(), name.c_str(), axis, length));
    }
    void truncate_state(std::int64_t axis, std::size_t length) {
        check(cameo_model_truncate_state(get(), nullptr, axis, length));
    }

    /// Gives every state its initial value.
    void reset_state() { check(cameo_model_reset_state(get())); }

    /// Lets go of its inputs, bound views and outputs, and states start again. It keeps its working memory.
    void clear() { check(cameo_model_clear(get())); }

    /// As clear(), and gives its working memory back. The model stays.
    void reset() { check(cameo_model_reset(get())); }
};

/// How much a message matters. Later versions may add levels.
enum class LogLevel : cameo_log_level { info = CAMEO_LOG_INFO, warning = CAMEO_LOG_WARNING };

/// A model's options, and the caller's buffers. It can build any number of models.
class ModelBuilder : public Handle<cameo_model_builder> {
public:
    using Handle::Handle;

    explicit ModelBuilder(const ProfileTable &table)
        : ModelBuilder(detail::owned<ModelBuilder>(cameo_make_model_builder, table.get())) {}

    /// "threads", "backend", "device", "precision", "memory_limit" or "optimize".
    ModelBuilder &set_option(const Name &key, const Name &value) {
        check(cameo_model_builder_set_option(get(), key.c_str(), value.c_str()));
        return *this;
    }

    /// Sends the messages of its models to log(LogLevel, std::string_view). That is called as const, since
    /// clones may run at the same time, and what it throws is dropped.
    template <class Log>
    ModelBuilder &set_log_callback(Log log) {
        auto context = std::make_unique<Log>(std::move(log));
        const auto call = [](void *held, cameo_log_level level, const char *message) noexcept {
            cameo_delete_error(detail::Errors::catch_all(
                [&] { (*static_cast<const Log *>(held))(LogLevel{level}, std::string_view(message)); }));
        };
        check(cameo_model_builder_set_log_callback(get(), call, detail::destroy<Log>, context.get()));
        static_cast<void>(context.release());  // Only a call that succeeds takes it.
        return *this;
    }

    /// Has runs read an input from, or write an output to, a contiguous range. It must outlive each
    /// model that is built from here. Its size is checked now, and its type by build().
    template <class Range, class = detail::IfWritable<Range>>
    ModelBuilder &attach_external_buffer(const Name &name, Range &&elements) {
        attach_external_buffer(name, std::data(elements), detail::size_in_bytes(elements));
        buffer_dtypes_.emplace(name.c_str(), detail::dtype_in<Range>);
        return *this;
    }
    ModelBuilder &attach_external_buffer(const Name &name, void *bytes, std::size_t size) {
        check(cameo_model_builder_attach_external_buffer(get(), name.c_str(), bytes, size));
        return *this;
    }

    /// Each run leaves `output` as the next run's `input`. The state starts as `initial`, or as zeros.
    ModelBuilder &add_state(const Name &input, const Name &output, const Tensor &initial) {
        check(cameo_model_builder_add_state(get(), input.c_str(), output.c_str(), detail::required(initial)));
        return *this;
    }
    ModelBuilder &add_state(const Name &input, const Name &output) {
        check(cameo_model_builder_add_state(get(), input.c_str(), output.c_str(), nullptr));
        return *this;
    }

    /// `data` is what the table was built from.
    [[nodiscard]] Model build(const ModelData &data) const {
        return checked(detail::owned<Model>(cameo_build_model, get(), data.get()));
    }
    [[nodiscard]] Model build(const ModelData &data, const RunOptions &options) const {
        return checked(
            detail::owned<Model>(cameo_build_model_with_options, get(), data.get(), detail::required(options)));
    }

private:
    Model checked(Model model) const {
        for (const Port &port : model.input_ports()) check_buffer(port);
        for (const Port &port : model.output_ports()) check_buffer(port);
        return model;
    }

    void check_buffer(const Port &port) const {
        const auto found = buffer_dtypes_.find(port.name());
        if (found != buffer_dtypes_.end()) detail::expect_dtype('`' + found->first + '`', port.dtype(), found->second);
    }

    std::map<std::string, DType, std::less<>> buffer_dtypes_;
};

}  // namespace cameo

#endif
