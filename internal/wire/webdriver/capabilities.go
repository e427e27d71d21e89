package webdriver

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/wire/optiontext"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// Object is a JSON object, whose members may be of any type, or missing.
type Object map[string]any

// Text is empty unless the member is a string.
func (o Object) Text(name string) string {
	text, _ := o[name].(string)
	return text
}

// Object is the member itself, or a new object if there is none.
func (o Object) Object(name string) Object {
	if member, isObject := o[name].(map[string]any); isObject {
		return member
	}
	return Object{}
}

// Texts are the strings of a list.
func (o Object) Texts(name string) (texts []string) {
	list, _ := o[name].([]any)
	for _, item := range list {
		if text, isText := item.(string); isText {
			texts = append(texts, text)
		}
	}
	return texts
}

// The capabilities that hold each vendor's options.
const (
	ChromeOptions  = "goog:chromeOptions"
	FirefoxOptions = "moz:firefoxOptions"
)

// MaxChoices bounds firstMatch.
const MaxChoices = 32

// ParseNewSession returns each entry of firstMatch, merged with alwaysMatch.
func ParseNewSession(body []byte) (choices []Object, err error) {
	var request struct {
		Capabilities *struct {
			AlwaysMatch Object
			FirstMatch  []Object
		}
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	if err := decoder.Decode(&request); err != nil {
		return nil, refuse.Invalid.Errorf("the request for a session is not W3C WebDriver's JSON: %v", err)
	}
	wanted := request.Capabilities
	switch {
	case wanted == nil:
		return nil, refuse.Invalid.Errorf(`the request has no "capabilities": use a client that speaks W3C WebDriver`)
	case len(wanted.FirstMatch) > MaxChoices:
		return nil, refuse.Invalid.Errorf("firstMatch may have %d entries", MaxChoices)
	case len(wanted.FirstMatch) == 0:
		wanted.FirstMatch = []Object{nil}
	}
	for _, first := range wanted.FirstMatch {
		choice := Object{}
		maps.Copy(choice, wanted.AlwaysMatch)
		for name, value := range first {
			if choice[name] != nil {
				return nil, refuse.Invalid.Errorf("%.80q is in both alwaysMatch and firstMatch", name)
			}
			choice[name] = value
		}
		choices = append(choices, choice)
	}
	return choices, nil
}

// Acquire is the request for a session's lease. The capability broker:options has lease options, named as in a URL.
func Acquire(choices []Object) (*pb.Acquire, error) {
	values := url.Values{}
	for name, value := range choices[0].Object("broker:options") {
		items, isList := value.([]any)
		if !isList {
			items = []any{value}
		}
		for _, item := range items {
			values.Add(name, fmt.Sprint(item))
		}
	}
	request, err := optiontext.Query(values)
	if err != nil {
		return nil, refuse.Invalid.Errorf("broker:options: %v", err)
	}
	options := request.GetOptions()
	if name := choices[0].Text("se:name"); name != "" {
		options.Labels["test"] = fmt.Sprintf("%.250s", name)
	}
	options.Context.TimeZone = cmp.Or(choices[0].Text("se:timeZone"), options.GetContext().GetTimeZone())
	options.Driver = &pb.DriverOptions{Protocol: pb.DriverProtocol_DRIVER_PROTOCOL_WEBDRIVER}
	for _, choice := range choices {
		name := choice.Text("browserName")
		if name == "" && choice[FirefoxOptions] != nil {
			name = "firefox"
		}
		options.Driver.Browsers = append(options.Driver.Browsers, &pb.DriverBrowser{
			Name: name, Version: choice.Text("browserVersion"), Platform: choice.Text("platformName"),
		})
	}
	return request, nil
}

// DownloadFolder is the folder that the preferences name, if any.
func (o Object) DownloadFolder() string {
	chrome := o.Object(ChromeOptions).Object("prefs")
	return cmp.Or(chrome.Text("download.default_directory"), chrome.Object("download").Text("default_directory"),
		o.Object(FirefoxOptions).Object("prefs").Text("browser.download.dir"))
}
