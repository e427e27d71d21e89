//go:build !linux && !darwin

package hostinfo

import "errors"

func diskAvailable(string) (int64, error) { return 0, errors.ErrUnsupported }
