//go:build cgo

package cameo

import (
	"image"
	"image/color"
	"image/draw"
)

// frameOf gives a picture's colours without its alpha. It copies only a picture that the library cannot read as it lies.
func frameOf(picture image.Image) Frame {
	bounds := picture.Bounds()
	size := bounds.Size()
	switch picture := picture.(type) {
	case Frame:
		return picture
	case *Frame:
		return *picture
	case *image.Gray:
		return Frame{PixelGrey, size.X, size.Y, picture.Stride, picture.Pix}
	case *image.NRGBA:
		return Frame{PixelRGBA, size.X, size.Y, picture.Stride, picture.Pix}
	case *image.RGBA:
		// The library names the fault of a picture that lacks pixels, where Opaque would panic.
		lacksPixels := picture.Stride < 4*size.X || len(picture.Pix) < (size.Y-1)*picture.Stride+4*size.X
		if lacksPixels || picture.Opaque() {
			return Frame{PixelRGBA, size.X, size.Y, picture.Stride, picture.Pix}
		}
		return copyPixels(bounds, func(x, y int) color.NRGBA { return unpremultiplied(picture.RGBAAt(x, y).RGBA()) })
	case *image.NYCbCrA:
		return frameOf(&picture.YCbCr)
	case *image.YCbCr, *image.CMYK:
		// These are opaque, and package draw is fast for them.
		redrawn := image.NewRGBA(bounds)
		draw.Draw(redrawn, bounds, picture, bounds.Min, draw.Src)
		return Frame{PixelRGBA, size.X, size.Y, redrawn.Stride, redrawn.Pix}
	}
	return copyPixels(bounds, func(x, y int) color.NRGBA { return straight(picture.At(x, y)) })
}

func copyPixels(bounds image.Rectangle, at func(x, y int) color.NRGBA) Frame {
	pix := make([]byte, 0, 3*bounds.Dx()*bounds.Dy())
	for y := bounds.Min.Y; y < bounds.Max.Y; y++ {
		for x := bounds.Min.X; x < bounds.Max.X; x++ {
			pixel := at(x, y)
			pix = append(pix, pixel.R, pixel.G, pixel.B)
		}
	}
	return Frame{PixelRGB, bounds.Dx(), bounds.Dy(), 3 * bounds.Dx(), pix}
}

// straight avoids a colour's RGBA method where it can: that multiplies by alpha, which loses a transparent pixel's colour.
func straight(pixel color.Color) color.NRGBA {
	switch pixel := pixel.(type) {
	case color.NRGBA:
		return pixel
	case color.NRGBA64:
		return color.NRGBA{R: uint8(pixel.R >> 8), G: uint8(pixel.G >> 8), B: uint8(pixel.B >> 8)}
	case color.NYCbCrA:
		return unpremultiplied(pixel.YCbCr.RGBA())
	}
	return unpremultiplied(pixel.RGBA())
}

// unpremultiplied rounds as [color.NRGBAModel] does. Where alpha is 0, it keeps whatever levels there are.
func unpremultiplied(red, green, blue, alpha uint32) color.NRGBA {
	level := func(value uint32) uint8 {
		if alpha != 0 {
			value = min(value, alpha) * 0xffff / alpha
		}
		return uint8(value >> 8)
	}
	return color.NRGBA{R: level(red), G: level(green), B: level(blue)}
}
