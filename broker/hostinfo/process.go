package hostinfo

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

// ProcessMemory returns a process's group and its private resident memory in bytes. Both are 0 where the system
// does not tell.
func ProcessMemory(pid int) (group int, private int64) {
	dir := "/proc/" + strconv.Itoa(pid)
	stat, statErr := os.ReadFile(dir + "/stat")
	statm, statmErr := os.ReadFile(dir + "/statm")
	if statErr != nil || statmErr != nil {
		return 0, 0
	}
	var state string
	var parent, size, resident, shared int64
	afterName := string(stat[strings.LastIndexByte(string(stat), ')')+1:])
	_, statErr = fmt.Sscan(afterName, &state, &parent, &group)
	_, statmErr = fmt.Sscan(string(statm), &size, &resident, &shared)
	if statErr != nil || statmErr != nil {
		return 0, 0
	}
	return group, (resident - shared) * int64(os.Getpagesize())
}
