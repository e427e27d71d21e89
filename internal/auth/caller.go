// Package auth says who is calling: it reads the tokens file, checks tokens, and keeps the broker's certificates.
package auth

import "context"

// Role is what a token is for.
type Role string

// The roles.
const (
	Worker   Role = "worker"   // takes and uses leases
	Operator Role = "operator" // also lists, follows and revokes them
	Metrics  Role = "metrics"  // reads /metrics, and nothing else
)

// DefaultTenant owns every lease of a broker without tokens.
const DefaultTenant = "default"

// Caller is whoever made a request. The zero value is nobody, and may do nothing.
type Caller struct {
	Tenant string
	Name   string // of the token, for logs
	Role   Role
	// AllTenants marks an operator of the broker itself, who sees every tenant's leases and may drain.
	AllTenants bool
}

// Sole is the one caller of a broker without tokens: its own user, or root.
var Sole = Caller{Tenant: DefaultTenant, Role: Operator, AllTenants: true}

// Sees reports whether the caller may know of a tenant's leases.
func (c Caller) Sees(tenant string) bool { return c.AllTenants || c.Tenant == tenant }

type callerKey struct{}

// With returns the context of a request that caller made.
func With(ctx context.Context, caller Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// From returns who made a request. Handlers learn it here, and never from the request itself.
func From(ctx context.Context) Caller {
	caller, _ := ctx.Value(callerKey{}).(Caller)
	return caller
}
