package server

import "context"

// caller is whoever made a request. Handlers learn it from their context, and never from the request itself.
type caller struct{ tenant string }

type callerKey struct{}

// soleTenant owns every lease: the broker listens only where all who reach it are trusted alike.
const soleTenant = "default"

// admit is the one gate that every RPC and every HTTP request passes. It says who is calling.
func admit(ctx context.Context) context.Context {
	return context.WithValue(ctx, callerKey{}, caller{tenant: soleTenant})
}

// callerOf panics for a request that has not passed admit.
func callerOf(ctx context.Context) caller { return ctx.Value(callerKey{}).(caller) }
