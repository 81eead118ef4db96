// Package kubeless calls a function as Kubeless's Go runtime does.
package kubeless

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/kubeless/kubeless/pkg/functions"
	"hearth.invalid/worker"
)

const defaultTimeout = "180"

// Convention is Kubeless's.
var Convention = worker.Convention{Name: "kubeless", IDHeader: "x-request-id", Load: load}

type handler = func(functions.Event, functions.Context) (string, error)

var signature = worker.Signature[handler]{
	Expected: "an exported func(functions.Event, functions.Context) (string, error)",
	Adapt:    adapt,
}

func adapt(value any) (handler, bool) {
	switch function := value.(type) {
	case handler:
		return function, true
	case func(functions.Event, functions.Context) ([]byte, error):
		return func(event functions.Event, about functions.Context) (string, error) {
			result, err := function(event, about)
			return string(result), err
		}, true
	}
	return nil, false
}

func load(symbols worker.Symbols, entrypoint string) (http.Handler, error) {
	name := entrypoint[strings.LastIndex(entrypoint, ".")+1:]
	function, err := signature.Find(symbols, name)
	if err != nil {
		return nil, err
	}
	about := functions.Context{
		FunctionName: name,
		Timeout:      os.Getenv("FUNC_TIMEOUT"),
		Runtime:      os.Getenv("FUNC_RUNTIME"),
		MemoryLimit:  os.Getenv("FUNC_MEMORY_LIMIT"),
	}
	if about.Timeout == "" {
		about.Timeout = defaultTimeout
	}
	timeout, err := time.ParseDuration(about.Timeout + "s")
	if err != nil {
		return nil, fmt.Errorf("FUNC_TIMEOUT is %q, which is not a number of seconds", about.Timeout)
	}
	return &server{function: function, about: about, timeout: timeout}, nil
}

type server struct {
	function handler
	about    functions.Context
	timeout  time.Duration
	metrics  metrics
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/healthz":
		fmt.Fprint(w, "OK")
		return
	case "/metrics":
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		fmt.Fprint(w, s.metrics.render())
		return
	}
	w.Header().Set("Access-Control-Allow-Origin", "*")
	if r.Method == http.MethodOptions {
		w.Header().Set("Access-Control-Allow-Methods", r.Header.Get("Access-Control-Request-Method"))
		w.Header().Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
		return
	}
	s.answer(w, r)
}

func (s *server) answer(w http.ResponseWriter, r *http.Request) {
	// As in Kubeless, this outlasts a caller that goes away. The request's own context does not.
	ctx, cancel := context.WithTimeout(context.Background(), s.timeout)
	defer cancel()

	hasFailed, end := true, s.metrics.begin(r.Method)
	defer func() { end(hasFailed) }()
	result, err := s.call(ctx, w, r)
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		w.WriteHeader(http.StatusRequestTimeout)
		fmt.Fprint(w, "Timeout exceeded")
	case err != nil:
		log.Printf("%s returned an error: %v", s.about.FunctionName, err)
		w.WriteHeader(http.StatusInternalServerError)
		fmt.Fprintf(w, "Error: %v", err)
	default:
		hasFailed = false
		fmt.Fprint(w, result)
	}
}

func (s *server) call(ctx context.Context, w http.ResponseWriter, r *http.Request) (string, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return "", err
	}
	data := string(body)
	r.Body = io.NopCloser(strings.NewReader(data))
	event := functions.Event{
		Data:           data,
		EventID:        r.Header.Get("Event-Id"),
		EventType:      r.Header.Get("Event-Type"),
		EventTime:      r.Header.Get("Event-Time"),
		EventNamespace: r.Header.Get("Event-Namespace"),
		Extensions:     functions.Extension{Request: r, Response: w, Context: ctx},
	}
	return s.function(event, s.about)
}
