// The choice of inputs, outputs and custom operators, and what follows from it before a run.

#ifndef CAMEO_CPP_PROFILE_TABLE_HPP
#define CAMEO_CPP_PROFILE_TABLE_HPP

#include "model_data.hpp"
#include "operator.hpp"

namespace cameo {

/// The type and dims of each variable that the chosen outputs need.
class ProfileTable : public Handle<cameo_profile_table> {
public:
    using Handle::Handle;

    /// For the inputs and outputs that the model declares.
    explicit ProfileTable(const ModelData &data)
        : ProfileTable(detail::owned<ProfileTable>(cameo_build_profile_table, nullptr, data.get())) {}
    ProfileTable(const ModelData &data, const RunOptions &options)
        : ProfileTable(detail::owned<ProfileTable>(cameo_build_profile_table_with_options, nullptr, data.get(),
                                                   detail::required(options))) {}

    DType dtype(const Name &name) const {
        return DType{detail::result<cameo_dtype>(cameo_profile_table_get_dtype, get(), name.c_str())};
    }

    /// With -1 for each that varies from run to run. It throws if the rank is unknown.
    Span<const std::int64_t> dims(const Name &name) const & {
        return detail::lent<Span<const std::int64_t>>(cameo_profile_table_get_dims, get(), name.c_str());
    }
    void dims(const Name &) const && = delete;
};

/// Chooses the shapes of a model's inputs, its outputs, and custom operators.
class ProfileTableBuilder : public Handle<cameo_profile_table_builder> {
public:
    using Handle::Handle;

    ProfileTableBuilder() : ProfileTableBuilder(detail::owned<ProfileTableBuilder>(cameo_make_profile_table_builder)) {}

    /// Overrides an input's declared rank and dims; -1 is a dim that varies from run to run.
    ProfileTableBuilder &add_input_profile(const Name &name, DType dtype, const Dims &dims) {
        check(cameo_profile_table_builder_add_input_profile(get(), name.c_str(), detail::number(dtype), dims.data(),
                                                            dims.size()));
        return *this;
    }

    /// Any variable of the main graph. With none named, the declared outputs are taken.
    ProfileTableBuilder &add_output_name(const Name &name) {
        check(cameo_profile_table_builder_add_output_name(get(), name.c_str()));
        return *this;
    }

    /// Adds an operator: infer(const Node &, Inference &) and run(const Node &, Call &). Both are called
    /// as const, since clones may run at the same time, and are destroyed once nothing uses the operator.
    /// What they throw comes out of build() or Model::run() as an Error.
    template <class Infer, class Run>
    ProfileTableBuilder &add_operator(const Name &domain, const Name &op_type, Infer infer, Run run) {
        using Operator = detail::Operator<Infer, Run>;
        std::unique_ptr<Operator> context(new Operator{std::move(infer), std::move(run)});
        check(cameo_profile_table_builder_add_operator(get(), domain.c_str(), op_type.c_str(), Operator::infer,
                                                       Operator::run, detail::destroy<Operator>, context.get()));
        static_cast<void>(context.release());  // Only a call that succeeds takes it.
        return *this;
    }

    [[nodiscard]] ProfileTable build(const ModelData &data) const {
        return detail::owned<ProfileTable>(cameo_build_profile_table, detail::required(*this), data.get());
    }
    [[nodiscard]] ProfileTable build(const ModelData &data, const RunOptions &options) const {
        return detail::owned<ProfileTable>(cameo_build_profile_table_with_options, detail::required(*this), data.get(),
                                           detail::required(options));
    }
};

}  // namespace cameo

#endif
