package localzone

import (
	_ "time/tzdata" // Windows has no zone files

	"github.com/thlib/go-timezone-local/tzlocal"
)

func systemZone() string {
	name, _ := tzlocal.LocalTZ() // without one, pages get the broker's
	return name
}
