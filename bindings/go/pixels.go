package cameo

// #include "shim.h"
import "C"

import (
	"image"
	"slices"
)

// A PixelElement is a type that pictures can be converted to. Integers hold the levels as they are.
type PixelElement interface {
	float32 | float64 | Float16Bits | BFloat16Bits | uint8 | int32
}

// A PixelConverter turns pictures of any size into tensors of one shape: it resizes, crops or pads,
// orders the channels and normalizes.
//
// It reads a [Frame], an [image.NRGBA], an [image.Gray] and an opaque [image.RGBA] in place, and copies
// any other picture first. Alpha is ignored: premultiplied colours are divided by it.
type PixelConverter[T PixelElement] struct {
	handle *handle[*C.cameo_pixel_converter]
}

// A PixelOption is a [Setting], such as With("fit", "crop"), or what [WithNormalization] returns.
type PixelOption interface {
	configure(*C.cameo_pixel_converter) error
}

func (s Setting) configure(converter *C.cameo_pixel_converter) error {
	return check(C.cameo_pixel_converter_set_option(converter, cName(s.key), cName(s.value)))
}

type normalization struct{ means, deviations []float32 }

// WithNormalization makes each element (level/255 - mean) / deviation. There is one mean and one
// deviation for all channels alike, or three of each in the tensor's order.
func WithNormalization(means, deviations []float32) PixelOption {
	return normalization{slices.Clone(means), slices.Clone(deviations)}
}

func (n normalization) configure(converter *C.cameo_pixel_converter) error {
	if len(n.means) != len(n.deviations) {
		return invalid("there are %d means and %d deviations", len(n.means), len(n.deviations))
	}
	return check(C.cameo_pixel_converter_set_normalization(converter, first[C.float](n.means), first[C.float](n.deviations), count(n.means)))
}

// NewPixelConverter returns a converter to tensors of width by height pixels.
func NewPixelConverter[T PixelElement](width, height int, options ...PixelOption) (*PixelConverter[T], error) {
	if err := expectSizes(width, height); err != nil {
		return nil, err
	}
	var converter *C.cameo_pixel_converter
	if err := check(C.cameo_make_pixel_converter(C.cameo_dtype(dtypeOf[T]()), C.size_t(width), C.size_t(height), &converter)); err != nil {
		return nil, err
	}
	for _, option := range options {
		if option == nil {
			continue
		}
		if err := option.configure(converter); err != nil {
			C.cameo_delete_pixel_converter(converter)
			return nil, err
		}
	}
	return &PixelConverter[T]{newHandle(converter, func(c *C.cameo_pixel_converter) { C.cameo_delete_pixel_converter(c) })}, nil
}

// Convert returns a batch of one picture.
func (c *PixelConverter[T]) Convert(picture image.Image) (tensor *Tensor[T], err error) {
	err = c.withFrame(picture, func(converter *C.cameo_pixel_converter, f Frame) error {
		tensor, err = takeTensor[T](func(out **C.cameo_tensor) *C.cameo_error {
			return C.cameo_pixel_converter_convert(converter, C.cameo_pixel_format(f.Format),
				C.size_t(f.Width), C.size_t(f.Height), C.size_t(f.Stride), first[C.char](f.Pix), count(f.Pix), out)
		})
		return err
	})
	return tensor, err
}

// ConvertInto writes a picture's elements to data, such as its part of a batch, which has exactly their length.
func (c *PixelConverter[T]) ConvertInto(data []T, picture image.Image) error {
	return c.withFrame(picture, func(converter *C.cameo_pixel_converter, f Frame) error {
		return check(C.cameo_pixel_converter_convert_into(converter, C.cameo_pixel_format(f.Format),
			C.size_t(f.Width), C.size_t(f.Height), C.size_t(f.Stride), first[C.char](f.Pix), count(f.Pix),
			first[C.char](data), byteSize(data)))
	})
}

func (c *PixelConverter[T]) withFrame(picture image.Image, f func(*C.cameo_pixel_converter, Frame) error) error {
	if picture == nil {
		return newError(ErrInvalidArgument, "null_argument", "the picture is nil")
	}
	// This refuses a size over the limits before anything is copied.
	if _, err := c.Mapping(picture.Bounds()); err != nil {
		return err
	}
	frame := frameOf(picture)
	if err := expectSizes(frame.Stride); err != nil {
		return err
	}
	return c.handle.use(func(converter *C.cameo_pixel_converter) error { return f(converter, frame) })
}

// A PixelMapping leads from a tensor's coordinates, such as those of a detector's boxes, to a picture's.
type PixelMapping struct{ ScaleX, ScaleY, OffsetX, OffsetY float64 }

// ToPicture returns the picture's point for one of the tensor's. In both, whole numbers are the top left corners of pixels.
func (m PixelMapping) ToPicture(x, y float64) (float64, float64) {
	return x*m.ScaleX + m.OffsetX, y*m.ScaleY + m.OffsetY
}

// Mapping returns the way back to a picture that has those bounds.
func (c *PixelConverter[T]) Mapping(bounds image.Rectangle) (PixelMapping, error) {
	if err := expectSizes(bounds.Dx(), bounds.Dy()); err != nil {
		return PixelMapping{}, err
	}
	return get(c.handle, func(converter *C.cameo_pixel_converter) (PixelMapping, error) {
		var scaleX, scaleY, offsetX, offsetY C.double
		err := check(C.cameo_pixel_converter_get_mapping(converter, C.size_t(bounds.Dx()), C.size_t(bounds.Dy()),
			&scaleX, &scaleY, &offsetX, &offsetY))
		return PixelMapping{
			ScaleX: float64(scaleX), OffsetX: float64(offsetX) + float64(bounds.Min.X),
			ScaleY: float64(scaleY), OffsetY: float64(offsetY) + float64(bounds.Min.Y),
		}, err
	})
}

// Close frees it.
func (c *PixelConverter[T]) Close() error { return c.handle.close() }

func expectSizes(sizes ...int) error {
	if least := slices.Min(sizes); least < 0 {
		return invalid("the size %d is negative", least)
	}
	return nil
}
