// Package fission calls a function as Fission's Go environment does.
package fission

import (
	"context"
	"net/http"

	"hearth.invalid/worker"
)

const defaultEntrypoint = "Handler"

// Convention is Fission's.
var Convention = worker.Convention{Name: "fission", IDHeader: "x-fission-request-id", Load: load}

var signature = worker.Signature[http.Handler]{
	Expected: "an exported func(http.ResponseWriter, *http.Request), the same with a context.Context first, " +
		"or an exported variable that holds an http.Handler",
	Adapt: adapt,
}

func load(symbols worker.Symbols, entrypoint string) (http.Handler, error) {
	if entrypoint == "" {
		entrypoint = defaultEntrypoint
		if names := signature.Candidates(symbols); len(names) == 1 {
			entrypoint = names[0]
		}
	}
	return signature.Find(symbols, entrypoint)
}

func adapt(value any) (http.Handler, bool) {
	switch handler := value.(type) {
	case http.Handler:
		return handler, true
	case func(http.ResponseWriter, *http.Request):
		return http.HandlerFunc(handler), true
	case func(context.Context, http.ResponseWriter, *http.Request):
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handler(r.Context(), w, r) }), true
	}
	return nil, false
}
