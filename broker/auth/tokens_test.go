package auth

import (
	"strings"
	"testing"
)

func TestOnlyTheTokenItselfPasses(t *testing.T) {
	var tokens Tokens
	tokens.Set(mustParse(t, strings.Replace(sample, Hash(token), strings.ToUpper(Hash(token)), 1)))
	if caller, _, ok := tokens.Check(token); !ok || caller != (Caller{Tenant: "web", Name: "ci", Role: Worker}) {
		t.Errorf("the token's caller is %+v", caller)
	}
	for _, wrong := range []string{"", Hash(token), token[:len(token)-1], strings.ToUpper(token), NewToken()} {
		if caller, _, ok := tokens.Check(wrong); ok || caller.Sees("web") {
			t.Errorf("%q passes as %+v", wrong, caller)
		}
	}
}

func TestAnEditWithdrawsATokenOnlyIfItsRightsChange(t *testing.T) {
	for _, test := range []struct {
		old, with string
		withdrawn bool
	}{
		{"quota: 20", "quota: 5", false},
		{"name: ci", "name: nightly", false},
		{"worker", "operator", true},
		{"web", "shop", true},
		{Hash(token), Hash("another"), true},
	} {
		var tokens Tokens
		tokens.Set(mustParse(t, sample))
		_, valid, _ := tokens.Check(token)
		tokens.Set(mustParse(t, strings.Replace(sample, test.old, test.with, 1)))
		if withdrawn := valid.Err() != nil; withdrawn != test.withdrawn {
			t.Errorf("with %s, withdrawn is %v", test.with, withdrawn)
		}
		if _, valid, ok := tokens.Check(token); ok && valid.Err() != nil {
			t.Errorf("with %s, a new request is cut off", test.with)
		}
	}
}
