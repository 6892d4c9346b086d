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
