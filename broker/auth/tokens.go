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
	mu     sync.RWMutex
	byHash map[string]pass
}

type pass struct {
	caller   Caller
	valid    context.Context
	withdraw context.CancelFunc
}

// Check returns a token's caller, and a context that ends when the token is withdrawn. Looking up the hash tells
// nothing about the token by its timing.
func (t *Tokens) Check(token string) (caller Caller, valid context.Context, ok bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	p, ok := t.byHash[Hash(token)]
	return p.caller, p.valid, ok
}

// Set replaces the tokens. One that has gone, or has another tenant or role now, is withdrawn.
func (t *Tokens) Set(file *File) {
	t.mu.Lock()
	defer t.mu.Unlock()
	old := t.byHash
	t.byHash = map[string]pass{}
	for name, tenant := range file.Tenants {
		for _, entry := range tenant.Tokens {
			hash, caller := strings.ToLower(entry.SHA256), Caller{name, entry.Name, entry.Role, entry.AllTenants}
			p := old[hash]
			if p.caller.Name = caller.Name; p.caller == caller {
				delete(old, hash)
			} else {
				p.caller = caller
				p.valid, p.withdraw = context.WithCancel(context.Background())
			}
			t.byHash[hash] = p
		}
	}
	for _, p := range old {
		p.withdraw()
	}
}
