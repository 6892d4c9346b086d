#include "support.hpp"

TEST(a_picture_becomes_a_tensor) {
    const std::uint8_t pixels[] = {1, 2, 3, 99, 4, 5, 6};
    const Picture picture{PixelFormat::bgr, 1, 2, 4, pixels};
    PixelConverter converter(DType::float32, 1, 2);
    converter.set_option("white", "255").set_normalization({1}, {0.5f});
    const Floats expected = {4, 10, 2, 8, 0, 6};
    CHECK(converter.convert(picture) == Tensor({1, 3, 2, 1}, expected));

    Floats buffer(6);
    converter.convert_into(picture, buffer.data(), 24);
    CHECK(buffer == expected);
    THROWS(invalid_argument, "size_mismatch", "3 and 1", converter.set_normalization({1, 2, 3}, {1}));
    THROWS(invalid_argument, "size_mismatch", "", converter.convert({PixelFormat::bgra, 1, 2, 4, pixels}));
}

TEST(a_point_is_mapped_back) {
    PixelConverter converter(DType::uint8, 10, 10);
    const auto stretched = converter.mapping(20, 40);
    CHECK(stretched.scale_x == 2 && stretched.scale_y == 4);
    const auto boxed = converter.set_option("fit", "letterbox").mapping(20, 100);
    CHECK(boxed.offset_x == -40 && boxed.offset_y == 0);
}
