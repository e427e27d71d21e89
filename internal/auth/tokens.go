package auth

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"sync"
)

// tokenPrefix lets people and secret scanners recognise a token.
const tokenPrefix = "bbt_"

// NewToken returns a token with 130 random bits, which is why a plain hash is enough to store it.
func NewToken() string { return tokenPrefix + strings.ToLower(rand.Text()) }

// Hash is a token as the file has it.
func Hash(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

// Tokens are those in force. The zero value has none.
type Tokens struct {
	mu      sync.RWMutex
	byHash  map[string]Pass
	tenants map[string]Tenant
}

// Tenant is what the file says of one. t may be nil.
func (t *Tokens) Tenant(name string) Tenant {
	if t == nil {
		return Tenant{}
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.tenants[name]
}

// Pass is what a token gives.
type Pass struct {
	Caller
	// Valid ends when the token is removed, or gets another tenant or role.
	Valid context.Context
	// Leases ends when the token can no longer hold the leases that it has taken.
	Leases context.Context

	withdraw, endLeases context.CancelFunc
}

// Check returns a token's pass. Looking up the hash tells nothing about the token by its timing.
func (t *Tokens) Check(token string) (pass Pass, ok bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	pass, ok = t.byHash[Hash(token)]
	return pass, ok
}

// Set replaces the tokens.
func (t *Tokens) Set(file *File) {
	t.mu.Lock()
	defer t.mu.Unlock()
	old := t.byHash
	t.byHash, t.tenants = map[string]Pass{}, file.Tenants
	for name, tenant := range file.Tenants {
		for _, entry := range tenant.Tokens {
			hash := strings.ToLower(entry.SHA256)
			t.byHash[hash] = old[hash].reissue(Caller{name, entry.Name, entry.Role, entry.AllTenants})
		}
	}
	for hash, was := range old {
		now := t.byHash[hash]
		if now.Valid != was.Valid { // first, so that a stream that ends with its lease can tell why
			was.withdraw()
		}
		if now.Leases != was.Leases {
			was.endLeases()
		}
	}
}

// reissue keeps what still holds of a pass, which may be the zero one.
func (p Pass) reissue(caller Caller) Pass {
	if p.Tenant != caller.Tenant || caller.Role == Metrics {
		p.Leases, p.endLeases = context.WithCancel(context.Background())
	}
	p.Name = caller.Name
	if p.Caller != caller {
		p.Valid, p.withdraw = context.WithCancel(context.Background())
	}
	p.Caller = caller
	return p
}
