package activity

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// lineReaders has the events that a console shows. Each returns false for one that it should not.
var lineReaders = map[string]func(json.RawMessage) (Line, bool){
	"Runtime.consoleAPICalled": readConsoleCall,
	"Runtime.exceptionThrown":  readException,
	"Log.entryAdded":           readComplaint,
}

// readLine gives the line the browser's time.
func readLine(method string, params json.RawMessage) (Line, bool) {
	line, ok := lineReaders[method](params)
	line.Text, line.Source = clip(line.Text), clip(line.Source)
	return line, ok
}

type place struct {
	URL        string
	LineNumber *int
}

func (p place) String() string {
	if p.URL == "" || p.LineNumber == nil {
		return p.URL
	}
	return fmt.Sprint(p.URL, ":", *p.LineNumber+1)
}

func milliseconds(since1970 float64) time.Time { return time.UnixMicro(int64(since1970 * 1000)) }

func readConsoleCall(params json.RawMessage) (Line, bool) {
	call := envelope.Read[struct {
		Type       string
		Args       []remoteObject
		Timestamp  float64
		StackTrace struct{ CallFrames [1]place }
	}](params)
	line := Line{Time: milliseconds(call.Timestamp), Kind: call.Type, Text: format(call.Args)}
	line.Source = call.StackTrace.CallFrames[0].String()
	return line, call.Type != "endGroup"
}

func readException(params json.RawMessage) (Line, bool) {
	thrown := envelope.Read[struct {
		Timestamp        float64
		ExceptionDetails struct {
			place
			Text      string
			Exception *remoteObject
		}
	}](params)
	details := thrown.ExceptionDetails
	if details.Exception != nil {
		// Chrome's text is "Uncaught", or has the exception's first line already.
		if text := details.Exception.String(); strings.HasPrefix(details.Text, "Uncaught (in promise)") {
			details.Text = "Uncaught (in promise) " + text
		} else {
			details.Text = "Uncaught " + text
		}
	}
	at := milliseconds(thrown.Timestamp)
	return Line{Time: at, Kind: "exception", Text: details.Text, Source: details.String()}, true
}

// readComplaint is for what the browser says itself, such as that a request was blocked.
func readComplaint(params json.RawMessage) (Line, bool) {
	entry := envelope.Read[struct {
		Entry struct {
			place
			Source, Level, Text string
			Timestamp           float64
		}
	}](params).Entry
	line := Line{Time: milliseconds(entry.Timestamp), Kind: entry.Level, Text: entry.Text, Source: entry.String()}
	return line, entry.Source != "worker" && entry.Level != "verbose" // a worker's own session has its messages
}

type remoteObject struct {
	Type, Subtype, Description, UnserializableValue string
	Value                                           json.RawMessage
	Preview                                         *struct {
		Overflow   bool
		Properties []struct{ Name, Type, Value string }
	}
}

func (o remoteObject) String() string {
	switch {
	case o.Type == "string":
		return envelope.Read[string](o.Value)
	case o.Preview == nil || o.Subtype != "" && o.Subtype != "array":
		return cmp.Or(o.Description, o.UnserializableValue, string(o.Value), o.Type)
	}
	var parts []string
	for _, p := range o.Preview.Properties {
		value := cmp.Or(p.Value, p.Type)
		if p.Type == "string" {
			value = strconv.Quote(p.Value)
		}
		if o.Subtype != "array" {
			value = p.Name + ": " + value
		}
		parts = append(parts, value)
	}
	if o.Preview.Overflow {
		parts = append(parts, "…")
	}
	if o.Subtype == "array" {
		return "[" + strings.Join(parts, ", ") + "]"
	}
	return strings.TrimPrefix(o.Description+" ", "Object ") + "{" + strings.Join(parts, ", ") + "}"
}

var placeholder = regexp.MustCompile(`%[sdifoOc]`)

// format joins the arguments of a console call as a console does.
func format(args []remoteObject) string {
	var parts []string
	if len(args) > 1 && args[0].Type == "string" {
		template := args[0].String()
		args = args[1:]
		parts = append(parts, placeholder.ReplaceAllStringFunc(template, func(verb string) string {
			if len(args) == 0 {
				return verb
			}
			arg := args[0]
			args = args[1:]
			if verb == "%c" { // a style
				return ""
			}
			return arg.String()
		}))
	}
	for _, arg := range args {
		parts = append(parts, arg.String())
	}
	return strings.Join(parts, " ")
}
