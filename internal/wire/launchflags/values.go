package launchflags

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/language"
)

// These read the values of the flags that apply to a lease. They are called in the order of the flags' names.

var windowSize = regexp.MustCompile(`^([1-9][0-9]{0,4}) *[,x] *([1-9][0-9]{0,4})$`)

func (l *Launch) setWindowSize(value string) error {
	size := windowSize.FindStringSubmatch(unquote(value))
	if size == nil {
		return fmt.Errorf("%.40q is not WIDTH,HEIGHT in pixels, such as 1280,720", value)
	}
	l.Width, _ = strconv.Atoi(size[1])
	l.Height, _ = strconv.Atoi(size[2])
	return nil
}

func (l *Launch) setUserAgent(value string) error {
	if strings.ContainsFunc(value, unicode.IsControl) {
		return errors.New("its value has a control character")
	}
	l.UserAgent = value
	return nil
}

// setLanguage leaves Accept-Language to --accept-lang, if that is there.
func (l *Launch) setLanguage(value string) error {
	accepted := l.Languages
	err := l.setAcceptLanguage(value)
	if accepted != "" {
		l.Languages = accepted
	}
	return err
}

func (l *Launch) setAcceptLanguage(value string) error {
	var tags []string
	for item := range strings.SplitSeq(unquote(value), ",") {
		tag, _, _ := strings.Cut(item, ";") // Chrome adds weights of its own
		tag, _, _ = strings.Cut(tag, ".")   // as in en_US.UTF-8
		tag = strings.ReplaceAll(strings.TrimSpace(tag), "_", "-")
		if _, err := language.Parse(tag); err != nil {
			return fmt.Errorf("%.40q is not a language such as de-CH", item)
		}
		tags = append(tags, tag)
	}
	l.Locale, l.Languages = tags[0], strings.Join(tags, ",")
	return nil
}

func (l *Launch) setNoProxy(string) error {
	l.noProxy = true
	return nil
}

func (l *Launch) setProxy(value string) error {
	value = unquote(value)
	if !l.noProxy && value != "direct://" {
		l.Proxy = value
	}
	return nil
}

func (l *Launch) setProxyBypass(value string) error {
	l.ProxyBypass = unquote(value)
	return nil
}

var noLookups = regexp.MustCompile(`^MAP \* ~NOTFOUND *, *EXCLUDE [^\s,]+$`)

// setResolverRules passes over the rule that Playwright adds to a SOCKS proxy, which looks names up itself anyway.
func (l *Launch) setResolverRules(value string) error {
	l.MapsHosts = value != "" && !noLookups.MatchString(unquote(value))
	return nil
}

// unquote drops quotes that were meant for a shell.
func unquote(value string) string { return strings.Trim(value, `"' `) }
