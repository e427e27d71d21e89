package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cast"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"

	"github.com/browserbroker/browserbroker/internal/sys/smallfile"
	"github.com/browserbroker/browserbroker/internal/sys/yamlfile"
)

const (
	configFlag = "config"
	envPrefix  = "BROKER_"
)

// foreignVariable matches variables that have the broker's prefix but are not meant for it: those of brokerctl, and
// those that Kubernetes injects for a service called "broker" or "broker-something".
var foreignVariable = regexp.MustCompile(`^BROKER_(ADDR=|TOKEN=|CA_FILE=|CLIENT_(CERT|KEY)=|TESTS_(FILE|WORKER)=` +
	`|(CDP|WEBDRIVER|PLAYWRIGHT)_URL=|PORT[_=]|SERVICE_` +
	`|\w+_(SERVICE_(HOST|PORT)|PORT_\d+_(TCP|UDP|SCTP)|PORT=(tcp|udp|sctp)://))`)

func variableOf(flag string) string {
	return envPrefix + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// loadSettings fills each flag that the command line left alone from its variable, or else from the file.
// It reports every mistake at once.
func loadSettings(flags *pflag.FlagSet) error {
	// The sources stay apart, so that a mistake can be traced to its own.
	variables, stored := viper.New(), viper.New()
	flags.VisitAll(func(flag *pflag.Flag) { variables.MustBindEnv(flag.Name, variableOf(flag.Name)) })
	file := cmp.Or(flags.Lookup(configFlag).Value.String(), variables.GetString(configFlag))
	if file != "" {
		stored.SetConfigFile(file)
		stored.SetConfigType("yaml")
		data, err := smallfile.Read(file, smallfile.Settings)
		if err := cmp.Or(err, stored.ReadConfig(bytes.NewReader(data)), yamlfile.CheckSingle(data)); err != nil {
			return fmt.Errorf("cannot read the configuration file %s: %w", file, err)
		}
	}

	mistakes := append(unknownVariables(flags), unknownKeys(flags, stored)...)
	flags.VisitAll(func(flag *pflag.Flag) {
		value, source := stored.Get(flag.Name), fmt.Sprintf("%s in %s", flag.Name, file)
		if variables.IsSet(flag.Name) {
			value, source = variables.Get(flag.Name), "the variable "+variableOf(flag.Name)
		}
		// viper takes a key with no value for a missing one.
		if flag.Changed || value == nil && !slices.Contains(stored.AllKeys(), flag.Name) {
			return
		}
		if err := setFlag(flag, value); err != nil {
			mistakes = append(mistakes, fmt.Errorf("bad value for %s: %w", source, err))
		}
	})
	return errors.Join(mistakes...)
}

// setFlag takes a variable's text or a YAML value. A flag that can be repeated takes a list, or one item on each line.
func setFlag(flag *pflag.Flag, value any) error {
	if value == nil {
		return errors.New("it has no value")
	}
	_, repeatable := flag.Value.(pflag.SliceValue)
	items := []any{value}
	if list, ok := value.([]any); ok && repeatable {
		items = list
	} else if text, ok := value.(string); ok && repeatable {
		items = nil
		for _, line := range strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
			items = append(items, line)
		}
	}
	for _, item := range items {
		text, err := cast.ToStringE(item)
		if err != nil {
			return errors.New("it has a list or a map where one value belongs")
		}
		if err := flag.Value.Set(text); errors.Is(err, strconv.ErrSyntax) {
			return fmt.Errorf("%q is not a valid %s", text, flag.Value.Type())
		} else if err != nil {
			return err
		}
	}
	flag.Changed = true
	return nil
}

func unknownVariables(flags *pflag.FlagSet) (mistakes []error) {
	var known []string
	flags.VisitAll(func(flag *pflag.Flag) { known = append(known, variableOf(flag.Name)) })
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, envPrefix) && !slices.Contains(known, name) && !foreignVariable.MatchString(entry) {
			mistakes = append(mistakes, fmt.Errorf("unknown variable %s: unset it, or see broker --help", name))
		}
	}
	return mistakes
}

func unknownKeys(flags *pflag.FlagSet, stored *viper.Viper) (mistakes []error) {
	for _, key := range slices.Sorted(slices.Values(stored.AllKeys())) {
		top, _, _ := strings.Cut(key, ".") // a map under a known key is a bad value
		if flags.Lookup(top) == nil || top == configFlag {
			mistakes = append(mistakes, fmt.Errorf("unknown key %q in %s: the keys are the flags of broker --help, "+
				"such as max-leases", key, stored.ConfigFileUsed()))
		}
	}
	return mistakes
}
