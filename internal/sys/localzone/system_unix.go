//go:build unix

package localzone

func systemZone() string { return "/etc/localtime" }
