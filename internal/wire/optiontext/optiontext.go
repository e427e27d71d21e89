// Package optiontext reads the lease options that have a form of their own, for brokerctl's flags and the query of /cdp.
package optiontext

import (
	"errors"
	"strconv"
	"strings"
)

// Label reads KEY=VALUE into labels.
func Label(labels map[string]string, text string) error {
	key, value, ok := strings.Cut(text, "=")
	if !ok || key == "" {
		return errors.New("want KEY=VALUE")
	}
	labels[key] = value
	return nil
}

// Viewport reads WIDTHxHEIGHT.
func Viewport(text string) (width, height int32, err error) {
	widthText, heightText, _ := strings.Cut(strings.ToLower(text), "x")
	w, widthErr := strconv.ParseInt(widthText, 10, 32)
	h, heightErr := strconv.ParseInt(heightText, 10, 32)
	if widthErr != nil || heightErr != nil || w < 1 || h < 1 {
		return 0, 0, errors.New("want WIDTHxHEIGHT in pixels, such as 1280x720")
	}
	return int32(w), int32(h), nil
}
