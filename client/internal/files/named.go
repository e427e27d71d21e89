package files

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// named records the paths that the worker's own client has given the browser, as it wrote them.
type named struct{ set sync.Map }

type use struct{ purpose, path string }

// The purposes of a path. The last two are CDP's download behaviours.
const (
	toUpload    = "upload"
	toSaveNamed = "allow"
	toSaveGUIDs = "allowAndName"
)

// Observe notes the paths in a client's command. Most commands cost it four searches and no allocation.
func (n *named) Observe(data []byte) {
	if !bytes.Contains(data, []byte(`files"`)) && !bytes.Contains(data, []byte(`downloadPath"`)) &&
		!bytes.Contains(data, []byte(bidiCall)) && !bytes.Contains(data, []byte(loadExtension)) {
		return
	}
	command, fault := envelope.ParseCommand(data)
	if fault != nil {
		return
	}
	switch params := envelope.ParseObject(command.Params); command.Method {
	case "DOM.setFileInputFiles":
		n.add(toUpload, params.Strings("files")...)
	case loadExtension:
		n.add(toUpload, params.String("path"))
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

// checkWrite allows the names that Chrome could pick, and it never picks a hidden one.
func (n *named) checkWrite(folder, name string) error {
	if !n.has(toSaveNamed, folder) && (!n.has(toSaveGUIDs, folder) || !guid.MatchString(name)) {
		return fmt.Errorf("the worker refuses to save %q in %q, which its client has not asked for", name, folder)
	}
	if !filepath.IsLocal(name) || filepath.Base(name) != name || strings.HasPrefix(name, ".") {
		return fmt.Errorf("the worker refuses %q as the name of a download", name)
	}
	return nil
}
