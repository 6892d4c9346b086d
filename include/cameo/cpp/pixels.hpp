// Pictures to tensors.

#ifndef CAMEO_CPP_PIXELS_HPP
#define CAMEO_CPP_PIXELS_HPP

#include "tensor.hpp"

namespace cameo {

/// The bytes of one pixel, in their order in memory. Alpha is ignored.
enum class PixelFormat : cameo_pixel_format {
    grey = CAMEO_PIXEL_GREY,
    rgb = CAMEO_PIXEL_RGB,
    bgr = CAMEO_PIXEL_BGR,
    rgba = CAMEO_PIXEL_RGBA,
    bgra = CAMEO_PIXEL_BGRA,
};

/// A picture in the caller's memory. Its rows run from the top, and start `stride` bytes apart.
struct CAMEO_SPAN_ABI Picture {
    PixelFormat format;
    std::size_t width, height, stride;
    Span<const std::uint8_t> pixels;
};

/// How pictures of any size and format become tensors of one type and shape.
class PixelConverter : public Handle<cameo_pixel_converter> {
public:
    using Handle::Handle;

    PixelConverter(DType dtype, std::size_t width, std::size_t height)
        : PixelConverter(
              detail::owned<PixelConverter>(cameo_make_pixel_converter, detail::number(dtype), width, height)) {}

    /// "channels", "layout", "fit", "shorter_side", "align", "pad", "filter" or "white".
    PixelConverter &set_option(const Name &key, const Name &value) {
        check(cameo_pixel_converter_set_option(get(), key.c_str(), value.c_str()));
        return *this;
    }

    /// One of each for all channels alike, or three in the tensor's order.
    PixelConverter &set_normalization(const List<float> &means, const List<float> &deviations) {
        detail::expect_as_many(means.size(), "means", deviations.size(), "deviations");
        check(cameo_pixel_converter_set_normalization(get(), means.data(), deviations.data(), means.size()));
        return *this;
    }

    /// A batch of one.
    [[nodiscard]] Tensor convert(const Picture &picture) const {
        return detail::owned<Tensor>(cameo_pixel_converter_convert, get(),
                                     static_cast<cameo_pixel_format>(picture.format), picture.width, picture.height,
                                     picture.stride, picture.pixels.data(), picture.pixels.size());
    }

    /// Writes the tensor's `size` bytes to an attached buffer, say, or to one picture's part of a batch.
    void convert_into(const Picture &picture, void *bytes, std::size_t size) const {
        check(cameo_pixel_converter_convert_into(get(), static_cast<cameo_pixel_format>(picture.format), picture.width,
                                                 picture.height, picture.stride, picture.pixels.data(),
                                                 picture.pixels.size(), bytes, size));
    }

    /// The tensor's point (x, y) is the picture's (x * scale_x + offset_x, y * scale_y + offset_y).
    struct Mapping {
        double scale_x, scale_y, offset_x, offset_y;
    };

    /// The way back to a picture of this size.
    Mapping mapping(std::size_t width, std::size_t height) const {
        Mapping back{};
        check(cameo_pixel_converter_get_mapping(get(), width, height, &back.scale_x, &back.scale_y, &back.offset_x,
                                                &back.offset_y));
        return back;
    }
};

}  // namespace cameo

#endif
