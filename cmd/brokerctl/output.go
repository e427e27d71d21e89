package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/browserbroker/browserbroker/internal/sys/printable"
)

// format is the value of --output.
type format string

func addOutputFlag(cmd *cobra.Command) *format {
	f := format("table")
	cmd.Flags().VarP(&f, "output", "o", "table, or json for the response message")
	_ = cmd.RegisterFlagCompletionFunc("output",
		cobra.FixedCompletions([]string{"table", "json"}, cobra.ShellCompDirectiveNoFileComp))
	return &f
}

func (f *format) String() string { return string(*f) }
func (*format) Type() string     { return "format" }

func (f *format) Set(value string) error {
	if value != "table" && value != "json" {
		return errors.New("want table or json")
	}
	*f = format(value)
	return nil
}

// print writes response as JSON, or else the rows that fill adds to a table.
func (f *format) print(w io.Writer, response proto.Message, fill func(*table)) error {
	if *f == "json" {
		return printJSON(w, response, "  ")
	}
	t := &table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)}
	fill(t)
	return t.w.Flush()
}

// printJSON writes one line if indent is empty.
func printJSON(w io.Writer, response proto.Message, indent string) error {
	compact, err := protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(response)
	if err != nil {
		return err
	}
	var indented bytes.Buffer // protojson's own spacing varies on purpose
	if indent == "" {
		err = json.Compact(&indented, compact)
	} else {
		err = json.Indent(&indented, compact, "", indent)
	}
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(w, printable.JSON(indented.String()))
	return err
}

type table struct{ w *tabwriter.Writer }

// row with no cells leaves a blank line, after which columns start afresh.
func (t *table) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = cmp.Or(printable.Line(fmt.Sprint(cell)), "-")
	}
	_, _ = fmt.Fprintln(t.w, strings.Join(texts, "\t")) // Flush reports the error
}

func enumWord(value fmt.Stringer, prefix string) string {
	return strings.ToLower(strings.TrimPrefix(value.String(), prefix))
}

func seconds(d time.Duration) time.Duration { return max(d, 0).Round(time.Second) }
