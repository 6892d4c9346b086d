package cameo_test

import (
	"image"
	"image/color"
	"image/color/palette"
	"image/draw"
	"testing"

	"cameo"
)

// opaque hides a picture's type, so that it is read through At.
type opaque struct{ image.Image }

func TestEveryTypeOfPictureGivesItsOwnColours(t *testing.T) {
	bounds, part := image.Rect(-1, -1, 4, 4), image.Rect(1, 1, 3, 3)
	source := cameo.Frame{Format: cameo.PixelBGR, Width: 5, Height: 5, Stride: 16, Pix: make([]byte, 80)}
	for i := range source.Pix {
		source.Pix[i] = byte(37 * i)
	}
	video := image.NewYCbCr(bounds, image.YCbCrSubsampleRatio444)
	copy(video.Y, source.Pix)
	pictures := []image.Image{video.SubImage(part), cameo.Frame{Format: cameo.PixelBGR, Width: 2, Height: 2, Stride: 16, Pix: source.Pix}}
	for _, canvas := range []interface {
		draw.Image
		SubImage(image.Rectangle) image.Image
	}{image.NewRGBA(bounds), image.NewNRGBA(bounds), image.NewGray(bounds), image.NewCMYK(bounds), image.NewPaletted(bounds, palette.WebSafe)} {
		draw.Draw(canvas, bounds, source, image.Point{}, draw.Src)
		pictures = append(pictures, canvas.SubImage(part))
	}

	converter := must(cameo.NewPixelConverter[uint8](2, 2, cameo.With("layout", "nhwc")))
	defer converter.Close()
	for _, picture := range pictures {
		var want []uint8
		for i := range 4 {
			at := picture.Bounds().Min.Add(image.Pt(i%2, i/2))
			pixel := color.RGBAModel.Convert(picture.At(at.X, at.Y)).(color.RGBA)
			want = append(want, pixel.R, pixel.G, pixel.B)
		}
		expectEqual(t, must(converter.Convert(picture)), cameo.NewTensor(want, 1, 2, 2, 3))
		got := make([]uint8, 12)
		expectOK(t, converter.ConvertInto(got, opaque{picture}))
		expectEqual(t, got, want)
	}
}

func TestAlphaLeavesTheColoursAlone(t *testing.T) {
	bounds := image.Rect(5, 7, 8, 8)
	colours := color.Palette{color.NRGBA{200, 100, 50, 0}, color.NRGBA{255, 0, 85, 3}, color.NRGBA{10, 20, 30, 255}}
	want := []uint8{200, 100, 50, 255, 0, 85, 10, 20, 30}
	plain, deep, paletted := image.NewNRGBA(bounds), image.NewNRGBA64(bounds), image.NewPaletted(bounds, colours)
	premultiplied, deepPremultiplied := image.NewRGBA(bounds), image.NewRGBA64(bounds)
	for i, colour := range colours {
		c := colour.(color.NRGBA)
		deep.SetNRGBA64(5+i, 7, color.NRGBA64{R: uint16(c.R) << 8, G: uint16(c.G) << 8, B: uint16(c.B) << 8, A: uint16(c.A)})
		paletted.SetColorIndex(5+i, 7, uint8(i))
		for _, canvas := range []draw.Image{plain, premultiplied, deepPremultiplied} {
			canvas.Set(5+i, 7, c)
		}
	}
	video := image.NewNYCbCrA(bounds, image.YCbCrSubsampleRatio444)
	video.Y, video.Cb, video.Cr, video.A = []uint8{90, 91, 92}, []uint8{128, 128, 128}, []uint8{128, 128, 128}, []uint8{0, 1, 255}
	// Premultiplying has lost the colour of the transparent pixel.
	kept := append([]uint8{0, 0, 0}, want[3:]...)

	converter := must(cameo.NewPixelConverter[uint8](3, 1, cameo.With("layout", "nhwc")))
	defer converter.Close()
	for picture, want := range map[image.Image][]uint8{
		plain: want, deep: want, paletted: want, premultiplied: kept, deepPremultiplied: kept,
		video: {90, 90, 90, 91, 91, 91, 92, 92, 92},
	} {
		expectEqual(t, must(converter.Convert(picture)).Data, want)
		expectEqual(t, must(converter.Convert(opaque{picture})).Data, want)
	}
}

func TestAMappingLeadsToThePicturesOwnCoordinates(t *testing.T) {
	converter := must(cameo.NewPixelConverter[float32](10, 10, cameo.With("fit", "letterbox")))
	defer converter.Close()
	x, y := must(converter.Mapping(image.Rect(100, 200, 150, 230))).ToPicture(10, 2)
	expectEqual(t, [2]float64{x, y}, [2]float64{150, 200})
}

func TestABadPictureIsAnError(t *testing.T) {
	converter := must(cameo.NewPixelConverter[float32](2, 2))
	small := image.NewGray(image.Rect(0, 0, 2, 2))
	for _, err := range []error{
		errorOf(cameo.NewPixelConverter[float32](-1, 2)),
		errorOf(cameo.NewPixelConverter[float32](2, 2, cameo.With("fit", "squeeze"))),
		errorOf(cameo.NewPixelConverter[float32](2, 2, cameo.WithNormalization([]float32{0, 0, 0}, []float32{1}))),
		errorOf(converter.Convert(nil)),
		errorOf(converter.Convert(&image.RGBA{})),
		errorOf(converter.Convert(&image.RGBA{Rect: small.Rect, Stride: 8, Pix: make([]byte, 15)})),
		errorOf(converter.Convert(cameo.Frame{Format: cameo.PixelRGB, Width: 2, Height: 2, Stride: 6, Pix: make([]byte, 11)})),
		errorOf(converter.Convert(cameo.Frame{Format: cameo.PixelGrey, Width: 2, Height: 2, Stride: -2, Pix: small.Pix})),
		converter.ConvertInto(make([]float32, 11), small),
	} {
		expectError(t, err, cameo.ErrInvalidArgument, "")
	}
	expectError(t, errorOf(converter.Convert(image.White)), cameo.ErrResourceExhausted, "")
	converter.Close()
	expectError(t, errorOf(converter.Convert(small)), cameo.ErrClosed, "")
}
