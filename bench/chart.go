package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

const (
	labelWidth, panelWidth, barWidth = 190, 220, 150
	rowHeight, headHeight            = 22, 34
)

var panels = []struct {
	title, format string
	value         func(*figures) float64
}{
	{"Tests a second", "%.1f", func(f *figures) float64 { return median(f.perSecond) }},
	{"Tests per host CPU second", "%.1f", func(f *figures) float64 { return median(f.perCPUSecond) }},
	{"Browser-side memory, MB", "%.0f", func(f *figures) float64 { return f.megabytes }},
}

// writeChart draws the figures for 16 workers: a row of panels for each page.
func (b *bench) writeChart(chosen []way, all results) error {
	if !slices.Contains(b.workers, mostAtOnce) {
		return errors.New("the chart needs a run with 16 workers")
	}
	block := headHeight + (len(chosen)+1)*rowHeight
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="13" fill="#222">
<title>Ways to give 16 Playwright workers a browser</title>
<rect width="100%%" height="100%%" fill="#fff"/>
`, labelWidth+len(panels)*panelWidth, len(b.pages)*block)
	text := func(x, y int, weight, words string) {
		fmt.Fprintf(&svg, `<text x="%d" y="%d" font-weight="%s">%s</text>`+"\n", x, y, weight, strings.ReplaceAll(words, "`", ""))
	}
	for row, page := range b.pages {
		top := row * block
		text(8, top+24, "bold", "Page "+page+", 16 workers")
		for i, w := range chosen {
			text(8, top+headHeight+i*rowHeight+14, "normal", w.name)
		}
		for column, panel := range panels {
			left, values := labelWidth+column*panelWidth, make([]float64, len(chosen))
			text(left, top+24, "bold", panel.title)
			for i, w := range chosen {
				values[i] = panel.value(all[cell{w.key, page, mostAtOnce}])
			}
			for i, value := range values {
				y, width, colour := top+headHeight+i*rowHeight, int(barWidth*value/slices.Max(values)), "#b6bec9"
				if strings.HasPrefix(chosen[i].name, "Broker") {
					colour = "#2563eb"
				}
				fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%d" height="18" fill="%s"/>`+"\n", left, y, width, colour)
				text(left+width+6, y+14, "normal", fmt.Sprintf(panel.format, value))
			}
		}
	}
	svg.WriteString("</svg>\n")
	return os.WriteFile(b.chart, []byte(svg.String()), 0o644)
}
