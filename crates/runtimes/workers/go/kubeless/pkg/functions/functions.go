// Package functions has the arguments of a Kubeless handler.
package functions

import (
	"context"
	"net/http"
)

// Event is one call: its body, its event-* headers, and the HTTP exchange.
type Event struct {
	Data           string
	EventID        string
	EventType      string
	EventTime      string
	EventNamespace string
	Extensions     Extension
}

// Extension is the HTTP exchange of an Event. Its Context ends at the function's timeout.
type Extension struct {
	Request  *http.Request
	Response http.ResponseWriter
	Context  context.Context
}

// Context describes the function.
type Context struct {
	FunctionName string
	Timeout      string
	Runtime      string
	MemoryLimit  string
}
