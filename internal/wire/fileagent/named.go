package fileagent

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// named records the paths that the worker's own client has given the browser, as it wrote them.
type named struct {
	set   sync.Map
	roots roots
}

type use struct{ purpose, path string }

// The purposes of a path. The last two are CDP's download behaviours.
const (
	toUpload    = "upload"
	toLoad      = "extension"
	toSaveNamed = "allow"
	toSaveGUIDs = "allowAndName"
)

// Observe notes the paths in a client's command. Most commands cost it a few searches and no allocation.
func (n *named) Observe(data []byte) {
	if !slices.ContainsFunc(signs, func(sign []byte) bool { return bytes.Contains(data, sign) }) {
		return
	}
	command, fault := envelope.ParseCommand(data)
	if fault != nil {
		return
	}
	switch params := envelope.ParseObject(command.Params); command.Method {
	case "DOM.setFileInputFiles":
		n.add(toUpload, params.Strings("files")...)
	case "Page.navigate", "Target.createTarget":
		n.roots.open(params.String("url"))
	case loadExtension:
		n.add(toLoad, params.String("path"))
	case "Input.dispatchDragEvent":
		n.add(toUpload, params.Object("data").Strings("files")...)
	case "Browser.setDownloadBehavior", "Page.setDownloadBehavior":
		if behavior := params.String("behavior"); behavior == toSaveNamed || behavior == toSaveGUIDs {
			n.add(behavior, params.String("downloadPath"))
		}
	case "Runtime.evaluate":
		n.observeBiDi(params.String("expression"))
	}
}

const loadExtension = "Extensions.loadUnpacked"

// signs are what a command with a path has.
var signs = bytes.Fields([]byte(`files" downloadPath" "url" ` + bidiCall + " " + loadExtension))

// bidiCall begins the script by which chromedriver passes a WebDriver BiDi command to the page that turns it into CDP.
// That page is on the broker's side, so its own commands name nothing.
const bidiCall = "onBidiMessage("

func (n *named) observeBiDi(script string) {
	argument, isCall := strings.CutPrefix(script, bidiCall)
	var text string
	if !isCall || json.Unmarshal([]byte(strings.TrimSuffix(argument, ")")), &text) != nil {
		return
	}
	switch command := envelope.ParseObject([]byte(text)); command.String("method") {
	case "browsingContext.navigate":
		n.roots.open(command.Object("params").String("url"))
	case "input.setFiles":
		n.add(toUpload, command.Object("params").Strings("files")...)
	case "browser.setDownloadBehavior":
		n.add(toSaveNamed, command.Object("params").Object("downloadBehavior").String("destinationFolder"))
	}
}

func (n *named) add(purpose string, paths ...string) {
	for _, path := range paths {
		if path != "" { // which names nothing, and not the working folder
			n.set.Store(use{purpose, path}, true)
		}
	}
}

func (n *named) has(purpose, path string) bool {
	_, ok := n.set.Load(use{purpose, path})
	return ok
}

func (n *named) checkRead(path string) error {
	if !n.has(toUpload, path) {
		return fmt.Errorf("the worker refuses to read %q, which its client has not named", path)
	}
	return nil
}

var guid = regexp.MustCompile(`^[0-9a-fA-F-]{36}$`)

func (n *named) checkWrite(folder, name string) error {
	if !n.has(toSaveNamed, folder) && (!n.has(toSaveGUIDs, folder) || !guid.MatchString(name)) {
		return fmt.Errorf("the worker refuses to save %q in %q, which its client has not asked for", name, folder)
	}
	return nil
}
