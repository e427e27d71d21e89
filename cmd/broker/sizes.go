package main

import (
	"fmt"
	"math"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"
)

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
