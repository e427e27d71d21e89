package launchflags

import (
	"slices"
	"strings"
)

// FileFlag is a flag that names files or folders of the worker's.
type FileFlag struct {
	Name   string
	Paths  []string
	Suffix string // follows the path, as %noloop does
}

// String is the flag as Chrome takes it.
func (f FileFlag) String() string { return f.Name + "=" + strings.Join(f.Paths, ",") + f.Suffix }

// NamesExtensions reports whether the paths are those of unpacked extensions.
func (f FileFlag) NamesExtensions() bool { return slices.Contains(extensionFlags, f.Name) }

// FileFlags picks them from a command line.
func FileFlags(arguments []string) (found []FileFlag) {
	for _, argument := range arguments {
		if name, value := Split(argument); table[name].kind == carried {
			found = append(found, readFileFlag(flag{name, value}))
		}
	}
	return found
}

func readFileFlag(f flag) FileFlag {
	file := FileFlag{Name: f.name}
	if file.NamesExtensions() {
		file.Paths = strings.FieldsFunc(unquote(f.value), func(r rune) bool { return r == ',' })
	} else if path := strings.TrimSuffix(f.value, "%noloop"); path != "" {
		file.Paths, file.Suffix = []string{path}, f.value[len(path):]
	}
	return file
}
