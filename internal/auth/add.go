package auth

import (
	"bytes"
	"errors"
	"slices"

	"go.yaml.in/yaml/v3"
)

// AddEntry returns a tokens file with one more token, and with its tenant if that is new. Comments are kept.
// data may be empty.
func AddEntry(data []byte, tenant string, entry Entry) ([]byte, error) {
	var document, added yaml.Node
	if err := errors.Join(yaml.Unmarshal(data, &document), added.Encode(entry)); err != nil {
		return nil, err
	}
	if document.IsZero() || document.Content[0].Tag == "!!null" { // nothing but comments
		if err := yaml.Unmarshal(slices.Concat(data, []byte("\nversion: 1\n")), &document); err != nil {
			return nil, err
		}
	} else if file, err := Parse(data); file == nil {
		return nil, err
	}
	tenants := child(document.Content[0], "tenants", yaml.MappingNode)
	tokens := child(child(tenants, tenant, yaml.MappingNode), "tokens", yaml.SequenceNode)
	tokens.Content = append(tokens.Content, &added)

	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(&document), encoder.Close()); err != nil {
		return nil, err
	}
	file, err := Parse(out.Bytes())
	if err == nil && !slices.Contains(file.Tenants[tenant].Tokens, entry) {
		err = errors.New("the tenant is written with a YAML alias: add the entry by hand")
	}
	return out.Bytes(), err
}

// child returns the value of a key in a mapping. One that is missing or null becomes an empty one of the given kind.
func child(mapping *yaml.Node, key string, kind yaml.Kind) *yaml.Node {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if value := pair[1]; pair[0].Value == key {
			if value.Tag == "!!null" {
				value.Kind, value.Tag, value.Value = kind, "", ""
			}
			return value
		}
	}
	value := &yaml.Node{Kind: kind}
	mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: key}, value)
	return value
}
