package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"
)

// checked is a flag's value that refuses bad text as it is set, which is when its source is still known.
type checked[T any] struct {
	target     *T
	kind, text string
	parse      func(string) (T, error)
}

// checkedValue returns a flag's value that parse reads into target. Unless initial is empty, it is the default.
func checkedValue[T any](target *T, kind, initial string, parse func(string) (T, error)) pflag.Value {
	value := &checked[T]{target: target, kind: kind, parse: parse}
	if initial != "" {
		if err := value.Set(initial); err != nil {
			panic(err)
		}
	}
	return value
}

func (c *checked[T]) Type() string   { return c.kind }
func (c *checked[T]) String() string { return c.text }

func (c *checked[T]) Set(text string) error {
	value, err := c.parse(text)
	if err == nil {
		*c.target, c.text = value, text
	}
	return err
}

// oneOf takes one of a few words. The first is the default.
func oneOf(target *string, words ...string) pflag.Value {
	return checkedValue(target, "word", words[0], func(text string) (string, error) {
		if !slices.Contains(words, text) {
			return "", fmt.Errorf("%q is not one of %s", text, strings.Join(words, ", "))
		}
		return text, nil
	})
}

func intAtLeast(target *int, initial string, least int) pflag.Value {
	return checkedValue(target, "number", initial, func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < least || n > math.MaxInt32 {
			return 0, fmt.Errorf("%q is not a whole number from %d to %d", text, least, math.MaxInt32)
		}
		return n, nil
	})
}

func durationAtLeast(target *time.Duration, initial string, least time.Duration) pflag.Value {
	return checkedValue(target, "duration", initial, func(text string) (time.Duration, error) {
		d, err := time.ParseDuration(text)
		if err != nil {
			return 0, fmt.Errorf("%q is not a duration such as 30s or 5m", text)
		}
		if d < least {
			return 0, fmt.Errorf("%s is less than %s", text, least)
		}
		return d, nil
	})
}

// byteSize takes a number of bytes, such as 512MiB or 2GB.
func byteSize(target *int64, initial string) pflag.Value {
	return checkedValue(target, "size", initial, func(text string) (int64, error) {
		size, err := humanize.ParseBytes(text)
		if err != nil || size > math.MaxInt64 {
			return 0, fmt.Errorf("%q is not a size such as 512MiB or 2GB", text)
		}
		return int64(size), nil
	})
}
