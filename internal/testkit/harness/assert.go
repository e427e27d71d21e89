package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"
)

// Patience bounds every wait. It is long because it only decides how soon a broken test fails. E2E_PATIENCE, such as
// "10s", shortens it while you work on a failure.
var Patience = func() time.Duration {
	patience, err := time.ParseDuration(cmp.Or(os.Getenv("E2E_PATIENCE"), "60s"))
	if err != nil {
		panic(fmt.Errorf("E2E_PATIENCE: %w", err))
	}
	return patience
}()

// Context ends after Patience, or when the test's clean-up reaches it.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	t.Cleanup(cancel)
	return ctx
}

// Eventually waits until probe returns nil, and fails the test with its last error if it never does.
func Eventually(t testing.TB, what string, probe func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		err := probe()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s: %v", Patience, what, err)
		}
		time.Sleep(pause)
	}
}

// Until waits until condition holds.
func Until(t testing.TB, what string, condition func() bool) {
	t.Helper()
	Eventually(t, what, func() error {
		if condition() {
			return nil
		}
		return errors.New("it did not happen")
	})
}

// UntilEqual waits until get returns want.
func UntilEqual[T any](t testing.TB, what string, get func() T, want T) {
	t.Helper()
	Eventually(t, what, func() error { return differ(get(), want) })
}

// Receive waits for a value from ch, or for its closing.
func Receive[T any](t testing.TB, what string, ch <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-ch:
	case <-time.After(Patience):
		t.Fatalf("waited %v for %s", Patience, what)
	}
	return value
}

// Check stops the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal fails the test unless got is deeply equal to want.
func Equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if err := differ(got, want); err != nil {
		t.Errorf("%s: %v", what, err)
	}
}

func differ(got, want any) error {
	if reflect.DeepEqual(got, want) {
		return nil
	}
	return fmt.Errorf("got %s, want %s", tail(fmt.Sprintf("%#v", got)), tail(fmt.Sprintf("%#v", want)))
}

// Contains fails the test unless text has every part, in any letter case.
func Contains(t testing.TB, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.ToLower(text), strings.ToLower(part)) {
			t.Errorf("%s lacks %q: %s", what, part, tail(text))
		}
	}
}

// Omits fails the test if text has any of the parts.
func Omits(t testing.TB, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if i := strings.Index(text, part); i >= 0 {
			t.Errorf("%s has %q: %s", what, part, text[max(0, i-300):min(len(text), i+300)])
		}
	}
}

// Refused fails the test unless err is an error whose text has every part.
func Refused(t testing.TB, what string, err error, parts ...string) {
	t.Helper()
	if err == nil || errors.Is(err, ErrNoReply) {
		t.Errorf("%s: want a refusal, got %v", what, err)
		return
	}
	Contains(t, "the refusal of "+what, err.Error(), parts...)
}

// tail shortens text for a test's log.
func tail(text string) string {
	const limit = 4000
	if len(text) > limit {
		return "..." + text[len(text)-limit:]
	}
	return text
}
