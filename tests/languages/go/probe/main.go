// The probe has a handler of each signature, and a route for each habit of net/http that functions rely on.
package main

import (
	"context"
	"fmt"
	"net/http"
)

var routes = http.NewServeMux()

// Routes is an http.Handler.
var Routes http.Handler = routes

// Concrete has a type of its own.
var Concrete = routes

// Variable is an http.HandlerFunc.
var Variable = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "Variable") })

// Late is set by init.
var Late http.HandlerFunc

// Unset is set by main, which is not run.
var Unset http.Handler

// Limit is no handler.
var Limit = 3

func init() {
	Late = func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "Late") }
	routes.HandleFunc("/{$}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "routes") })
}

// Handler is the default entrypoint.
func Handler(w http.ResponseWriter, _ *http.Request) {
	fmt.Fprint(w, Identity("Handler"))
}

// WithContext gets the request's context.
func WithContext(ctx context.Context, w http.ResponseWriter, r *http.Request) {
	if ctx == r.Context() {
		fmt.Fprint(w, "WithContext")
	}
}

// Identity cannot be registered, since it is generic.
func Identity[T any](value T) T {
	return value
}

func main() {
	Unset = routes
	panic("main has run")
}
