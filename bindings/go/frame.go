package cameo

// #include "shim.h"
import "C"

import (
	"image"
	"image/color"
)

// A PixelFormat is the bytes of one pixel, in their order in memory. Alpha is ignored.
type PixelFormat int32

// The formats of a [Frame].
const (
	PixelGrey PixelFormat = C.CAMEO_PIXEL_GREY
	PixelRGB  PixelFormat = C.CAMEO_PIXEL_RGB
	PixelBGR  PixelFormat = C.CAMEO_PIXEL_BGR
	PixelRGBA PixelFormat = C.CAMEO_PIXEL_RGBA
	PixelBGRA PixelFormat = C.CAMEO_PIXEL_BGRA
)

// A Frame is an [image.Image] over pixels as a camera or a video decoder gives them.
type Frame struct {
	Format        PixelFormat
	Width, Height int
	Stride        int // bytes from the start of a row to that of the next
	Pix           []byte
}

// ColorModel returns [color.RGBAModel].
func (f Frame) ColorModel() color.Model { return color.RGBAModel }

// Bounds returns a rectangle that starts at the origin.
func (f Frame) Bounds() image.Rectangle { return image.Rectangle{Max: image.Pt(f.Width, f.Height)} }

var pixelLayouts = map[PixelFormat]struct{ size, red, green, blue int }{
	PixelGrey: {1, 0, 0, 0}, PixelRGB: {3, 0, 1, 2}, PixelBGR: {3, 2, 1, 0}, PixelRGBA: {4, 0, 1, 2}, PixelBGRA: {4, 2, 1, 0},
}

// At returns an opaque colour, or a transparent one where there is no pixel.
func (f Frame) At(x, y int) color.Color {
	layout := pixelLayouts[f.Format]
	start := y*f.Stride + x*layout.size
	if !image.Pt(x, y).In(f.Bounds()) || layout.size == 0 || start < 0 || start > len(f.Pix)-layout.size {
		return color.RGBA{}
	}
	return color.RGBA{f.Pix[start+layout.red], f.Pix[start+layout.green], f.Pix[start+layout.blue], 255}
}
