package auth

import (
	"strings"
	"testing"
)

func TestOnlyTheTokenItselfPasses(t *testing.T) {
	var tokens Tokens
	tokens.Set(mustParse(t, strings.Replace(sample, Hash(token), strings.ToUpper(Hash(token)), 1)))
	if caller, ok := tokens.Check(token); !ok || caller.Caller != (Caller{Tenant: "web", Name: "ci", Role: Worker}) {
		t.Errorf("the token's caller is %+v", caller)
	}
	for _, wrong := range []string{"", Hash(token), token[:len(token)-1], strings.ToUpper(token), NewToken()} {
		if caller, ok := tokens.Check(wrong); ok || caller.Sees("web") {
			t.Errorf("%q passes as %+v", wrong, caller)
		}
	}
}

func TestAnEditWithdrawsATokenOnlyIfItsRightsChange(t *testing.T) {
	for _, test := range []struct {
		old, with             string
		withdrawn, endsLeases bool
	}{
		{"quota: 20", "quota: 5", false, false},
		{"name: ci", "name: nightly", false, false},
		{"worker", "operator", true, false},
		{"worker", "metrics", true, true},
		{"web", "shop", true, true},
		{Hash(token), Hash("another"), true, true},
	} {
		var tokens Tokens
		tokens.Set(mustParse(t, sample))
		pass, _ := tokens.Check(token)
		tokens.Set(mustParse(t, strings.Replace(sample, test.old, test.with, 1)))
		if withdrawn := pass.Valid.Err() != nil; withdrawn != test.withdrawn {
			t.Errorf("with %s, withdrawn is %v", test.with, withdrawn)
		}
		if ended := pass.Leases.Err() != nil; ended != test.endsLeases {
			t.Errorf("with %s, its leases' end is %v", test.with, ended)
		}
		if now, ok := tokens.Check(token); ok && now.Valid.Err() != nil {
			t.Errorf("with %s, a new request is cut off", test.with)
		}
	}
}
