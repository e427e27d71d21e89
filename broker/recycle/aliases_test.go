package recycle

import (
	"strings"
	"testing"
)

func TestAnIDIsFoundAtEveryOffset(t *testing.T) {
	chromes, first, second := strings.Repeat("A1", 16), strings.Repeat("B2", 16), strings.Repeat("C3", 16)
	var a aliases
	a.replace(toID(chromes), toID(first))
	a.replace(toID(first), toID(second))
	swapped := func(text string) string {
		message := []byte(text)
		a.swap(message)
		return string(message)
	}
	for before := range 70 {
		for between := 1; between < 70; between++ {
			with := func(one, other string) string {
				return strings.Repeat("x", before) + one + strings.Repeat("-", between) + other
			}
			if got, want := swapped(with(chromes, second)), with(second, chromes); got != want {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
	}
	for _, same := range []string{first, chromes + "0", "F" + chromes, chromes[1:]} {
		if got := swapped(same); got != same {
			t.Errorf("%s became %s", same, got)
		}
	}
	a.drop(second)
	if len(a.all()) > 0 {
		t.Errorf("%d ids are left", len(a.all()))
	}
}
