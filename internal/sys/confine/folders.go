package confine

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// FontFolders asks fontconfig, whose settings may name any folder.
func FontFolders() []string {
	listed, _ := exec.Command("fc-list", "--format", "%{file}\n").Output() // without it there are the usual places
	files := strings.Split(string(listed), "\n")
	return FoldersOf(slices.DeleteFunc(files, func(path string) bool { return !filepath.IsAbs(path) })...)
}

// FoldersOf returns the folders of files, or the files themselves where a folder has much else.
func FoldersOf(files ...string) (paths []string) {
	home, _ := os.UserHomeDir()
	shared := []string{"/", Resolve(cmp.Or(home, "/")), Resolve(os.TempDir()), "/tmp", "/var/tmp"}
	for _, file := range files {
		file = Resolve(file)
		if dir := filepath.Dir(file); slices.Contains(shared, dir) {
			paths = append(paths, file)
		} else {
			paths = append(paths, dir)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
