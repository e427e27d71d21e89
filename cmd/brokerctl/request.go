package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/net/http/httpguts"

	"github.com/browserbroker/browserbroker/client"
	"github.com/browserbroker/browserbroker/internal/sys/printable"
)

// httpCall is one `brokerctl request`.
type httpCall struct {
	method, data, page string
	headers            http.Header
	include            bool
	timeout            time.Duration
}

func (a *app) requestCommand() *cobra.Command {
	cmd := newCommand("request ID URL", "Send an HTTP request from this machine with a lease's cookies")
	cmd.Long = `Send an HTTP request from this machine with the cookies that a running lease has for the URL,
and write the response's body to standard output. Redirects are followed, each with its own cookies.
A status of 400 or more exits with 1.`
	cmd.Example = `  brokerctl request "$id" https://shop.example/api/orders -H 'Accept: application/json'`
	cmd.ValidArgsFunction = a.completing(leaseIDs)
	call, flags := &httpCall{headers: http.Header{}, timeout: 5 * time.Minute}, cmd.Flags()
	flags.StringVarP(&call.method, "method", "X", "", "the HTTP `method` (default: GET, or POST with --data)")
	flags.FuncP("header", "H", "a header, as `'Name: value'`; may be repeated", call.addHeader)
	flags.StringVarP(&call.data, "data", "d", "", "the `body`, or @FILE, or @- for standard input")
	flags.BoolVarP(&call.include, "include", "i", false, "write the response's status and headers first")
	flags.Func("timeout", "the longest `duration` to take (default 5m)", positiveDuration(&call.timeout))
	addPageFlag(cmd, &call.page)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, cancel := context.WithTimeout(cmd.Context(), call.timeout)
		defer cancel()
		request, err := call.request(ctx, args[1], cmd.InOrStdin())
		if err != nil {
			return err
		}
		return a.withBroker(func(broker *client.Client) error {
			sender := http.Client{Transport: client.CookieTransport{Client: broker, Lease: args[0], Page: call.page}}
			response, err := sender.Do(request)
			if err != nil {
				return errors.Unwrap(err) // without the URL, which may hold a secret
			}
			defer response.Body.Close()
			return a.writeResponse(response, call.include)
		})
	}
	return cmd
}

func (c *httpCall) addHeader(text string) error {
	name, value, found := strings.Cut(text, ":")
	if !found || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
		return errors.New("want 'Name: value', on one line")
	}
	c.headers.Add(name, strings.TrimSpace(value))
	return nil
}

func (c *httpCall) request(ctx context.Context, address string, stdin io.Reader) (_ *http.Request, err error) {
	if to, err := url.Parse(address); err != nil || to.Scheme != "http" && to.Scheme != "https" || to.Host == "" {
		return nil, errors.New("the URL must begin with http:// or https://, and have a host")
	}
	body, method := []byte(c.data), http.MethodGet
	if path, isFile := strings.CutPrefix(c.data, "@"); isFile && path == "-" {
		body, err = io.ReadAll(stdin)
	} else if isFile {
		body, err = os.ReadFile(path)
	}
	if err != nil {
		return nil, fmt.Errorf("--data: %w", err)
	}
	if c.data != "" {
		method = http.MethodPost
		c.headers.Set("Content-Type", cmp.Or(c.headers.Get("Content-Type"), "application/x-www-form-urlencoded"))
	}
	method = strings.ToUpper(cmp.Or(c.method, method))
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header, request.Host = c.headers, cmp.Or(c.headers.Get("Host"), request.Host)
	return request, nil
}

func (a *app) writeResponse(response *http.Response, withHead bool) (err error) {
	if withHead {
		head := []string{printable.Line(response.Proto + " " + response.Status)}
		for _, name := range slices.Sorted(maps.Keys(response.Header)) {
			for _, value := range response.Header[name] {
				head = append(head, printable.Line(name+": "+value))
			}
		}
		_, _ = fmt.Fprint(a.stdout, strings.Join(head, "\n"), "\n\n") // the body's write fails too
	}
	if a.onTerminal() {
		var body []byte
		if body, err = io.ReadAll(response.Body); err == nil {
			err = a.writeUntrusted(body)
		}
	} else {
		_, err = io.Copy(a.stdout, response.Body)
	}
	if err == nil && response.StatusCode >= http.StatusBadRequest {
		return errors.New("the server answered " + response.Status)
	}
	return err
}

func (a *app) onTerminal() bool {
	file, isFile := a.stdout.(*os.File)
	if !isFile {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

// writeUntrusted gives a pipe or a file the bytes, and a terminal only text.
func (a *app) writeUntrusted(data []byte) error {
	if a.onTerminal() {
		lines := strings.Split(strings.ReplaceAll(strings.TrimSuffix(string(data), "\n"), "\r\n", "\n"), "\n")
		for i, line := range lines {
			lines[i] = printable.Line(strings.ReplaceAll(line, "\t", "    "))
		}
		data = []byte(strings.Join(lines, "\n") + "\n")
	}
	_, err := a.stdout.Write(data)
	return err
}
