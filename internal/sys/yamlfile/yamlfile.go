// Package yamlfile holds what the broker's YAML files have in common.
package yamlfile

import (
	"bytes"
	"errors"
	"io"

	"go.yaml.in/yaml/v3"
)

// CheckSingle refuses content after the first document, which a decoder would pass over in silence.
func CheckSingle(data []byte) error {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	if decoder.Decode(new(yaml.Node)) != nil {
		return nil // the caller's own decoding has the cause
	}
	for {
		var more any
		if err := decoder.Decode(&more); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil || more != nil {
			return errors.New("it has a second YAML document: remove the --- that starts it")
		}
	}
}
