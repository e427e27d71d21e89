package screen

import (
	"bytes"
	"context"
	"image/jpeg"
	"image/png"
)

// Still is all that can be seen of a browser that speaks no CDP.
type Still struct {
	Title, URL string
	PNG        []byte
}

// Camera looks at the window that a driver's client is using.
type Camera func(context.Context) (Still, error)

// In converts the picture.
func (s Still) In(format Format) ([]byte, error) {
	if format == PNG {
		return s.PNG, nil
	}
	const maxPixels = 64 << 20 // a driver is not trusted
	if size, err := png.DecodeConfig(bytes.NewReader(s.PNG)); err != nil || size.Width*size.Height > maxPixels {
		return nil, ErrNoPicture
	}
	picture, err := png.Decode(bytes.NewReader(s.PNG))
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = jpeg.Encode(&out, picture, &jpeg.Options{Quality: jpegQuality})
	return out.Bytes(), err
}
