package hostinfo

import (
	"os"
	"strconv"
	"strings"
	"time"
)

// IdleTime is how long the host's cores have had nothing to do, all added up. It is 0 where the system does not tell.
func IdleTime() time.Duration {
	uptime, _ := os.ReadFile("/proc/uptime")
	_, idle, _ := strings.Cut(strings.TrimSpace(string(uptime)), " ")
	seconds, _ := strconv.ParseFloat(idle, 64)
	return time.Duration(seconds * float64(time.Second))
}
