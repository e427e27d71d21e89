package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/browserbroker/browserbroker/internal/sys/printable"
)

// format is the value of --output.
type format struct {
	name  string
	known []string
}

// addOutputFlag offers table, json, and more that the command writes itself.
func addOutputFlag(cmd *cobra.Command, more ...string) *format {
	f := &format{"table", slices.Concat([]string{"table"}, more, []string{"json"})}
	cmd.Flags().VarP(f, "output", "o", f.choices()+" for the response message")
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(f.known, cobra.ShellCompDirectiveNoFileComp))
	return f
}

func (f *format) choices() string { return strings.Join(f.known[:len(f.known)-1], ", ") + " or json" }
func (f *format) String() string  { return f.name }
func (*format) Type() string      { return "format" }

func (f *format) Set(value string) error {
	if !slices.Contains(f.known, value) {
		return errors.New("want " + f.choices())
	}
	f.name = value
	return nil
}

// print writes response as JSON, or else the rows that fill adds to a table.
func (f *format) print(w io.Writer, response proto.Message, fill func(*table)) error {
	if f.name == "json" {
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

func localTime(at *timestamppb.Timestamp) string { return at.AsTime().Local().Format(time.DateTime) }
