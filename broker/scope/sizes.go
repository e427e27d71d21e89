package scope

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/browserbroker/browserbroker/devtools/envelope"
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

// checkArea takes CDP's Viewport.
func (c *Command) checkArea(what string, area *envelope.Object, scale float64) error {
	return c.checkPixels(what, area.Number("width"), area.Number("height"), scale*cmp.Or(area.Number("scale"), 1))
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
	scale, visible := cmp.Or(c.Params.Number("deviceScaleFactor"), 1), c.Params.Object("viewport")
	err := cmp.Or(c.checkPixels("a viewport", c.Params.Number("width"), c.Params.Number("height"), scale),
		c.checkArea("a viewport", visible, scale))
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
	c.scope.withLock(func() { scale = cmp.Or(c.session.target.scale, 1) })
	if clip := c.Params.Object("clip"); c.Params.Has("clip") {
		return c.checkArea("a screenshot", clip, scale)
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
