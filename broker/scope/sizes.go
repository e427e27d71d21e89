package scope

import (
	"context"
	"fmt"
	"math"
)

// A large surface takes seconds and gigabytes from every lease of the browser, so each way to ask for one is checked.

func (c *Command) checkPixels(what string, width, height, scale float64) error {
	width, height = math.Abs(width*scale), math.Abs(height*scale)
	if limit := c.scope.browser.config.Limits.Pixels; max(width, 1)*max(height, 1) > float64(limit) {
		return fmt.Errorf("%s of %.0fx%.0f pixels is over the limit of %d pixels (--max-screenshot-pixels)",
			what, width, height, limit)
	}
	return nil
}

func orOne(scale float64) float64 {
	if scale == 0 {
		return 1
	}
	return scale
}

// sized is the rule for a command with a width and a height.
func sized(c *Command) error {
	return c.checkPixels("a window", c.Params.Number("width"), c.Params.Number("height"), 1)
}

func setWindowBounds(c *Command) error {
	bounds := c.Params.Object("bounds")
	// A side that is left out keeps its length, so two commands could each set one.
	side := max(bounds.Number("width"), bounds.Number("height"))
	if !bounds.Has("width") || !bounds.Has("height") {
		return c.checkPixels("a window", side, side, 1)
	}
	return c.checkPixels("a window", bounds.Number("width"), bounds.Number("height"), 1)
}

func setDeviceMetrics(c *Command) error {
	scale, visible := orOne(c.Params.Number("deviceScaleFactor")), c.Params.Object("viewport")
	err := c.checkPixels("a viewport", c.Params.Number("width"), c.Params.Number("height"), scale)
	if err == nil {
		err = c.checkPixels("a viewport", visible.Number("width"), visible.Number("height"),
			scale*orOne(visible.Number("scale")))
	}
	if err != nil {
		return err
	}
	return c.locked(func() error {
		c.session.target.scale = scale
		return nil
	})
}

func captureScreenshot(c *Command) error {
	var scale float64
	c.scope.withLock(func() { scale = orOne(c.session.target.scale) })
	if clip := c.Params.Object("clip"); c.Params.Has("clip") {
		return c.checkPixels("a screenshot", clip.Number("width"), clip.Number("height"), scale*orOne(clip.Number("scale")))
	}
	if !c.Params.Bool("captureBeyondViewport") {
		return nil
	}
	c.Aside(func(ctx context.Context) error {
		var layout struct {
			CSSContentSize struct{ Width, Height float64 }
		}
		if err := c.scope.browser.conn.Call(ctx, c.upstream, "Page.getLayoutMetrics", nil, &layout); err != nil {
			return err
		}
		return c.checkPixels("a screenshot", layout.CSSContentSize.Width, layout.CSSContentSize.Height, scale)
	})
	return nil
}
