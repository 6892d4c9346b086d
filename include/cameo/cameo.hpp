// Cameo for C++17 and later: the whole of cameo.h, in headers alone.
// SPDX-License-Identifier: MIT OR Apache-2.0
//
//     cameo::Model model("digits.onnx");
//     model.set_input("pixels", cameo::Tensor({1, 1, 28, 28}, pixels));
//     model.run();
//     std::vector<float> probabilities = model.output("probabilities").to_vector<float>();
//
// - cameo.h has the rules and each call's errors. cameo_model_set_input is Model::set_input, a getter
//   drops its "get_", and a cameo_make_* is a constructor or a static function.
// - A handle can be moved but not copied, and handles may be destroyed in any order.
// - A call that fails throws cameo::Error, and leaves every handle usable.
// - A const handle may be used from many threads at once; any other from one at a time.
// - A Span, a string_view or a Port lives as long as the handle that gave it, so a temporary gives none.
// - Include this file, not those in cpp/. Nothing in cameo::detail is stable.

#ifndef CAMEO_HPP
#define CAMEO_HPP

#if __cplusplus < 201703L && !(defined(_MSVC_LANG) && _MSVC_LANG >= 201703L)
#error "cameo.hpp needs C++17 or later; cameo.h works in any C++"
#endif

#include "cpp/embedder.hpp"
#include "cpp/generator.hpp"
#include "cpp/model.hpp"
#include "cpp/model_data.hpp"
#include "cpp/pixels.hpp"
#include "cpp/profile_table.hpp"

#undef CAMEO_SPAN_ABI

namespace cameo {

/// The version of the library that is loaded, as "major.minor.patch".
inline std::string_view version() noexcept { return cameo_get_version(); }

/// What the kernels use on this machine: "avx512", "avx2", "neon" or "scalar".
inline std::string_view instruction_set() noexcept { return cameo_get_instruction_set(); }

/// The values of the option "backend", usable here or not.
inline std::vector<std::string_view> backends() {
    std::vector<std::string_view> names;
    while (const char *name = cameo_get_backend_name(names.size())) names.emplace_back(name);
    return names;
}

/// Throws, naming what is missing, unless this build and this machine can use a backend.
inline void check_backend(const Name &name) { check(cameo_check_backend(name.c_str())); }

/// The table of C functions, to hand to a plug-in; null if the library is older than this header.
inline const cameo_api *api() noexcept { return cameo_get_api(CAMEO_API_VERSION); }

}  // namespace cameo

#endif
