package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
)

// The test expects of each what net/http's own server makes of it.
var replies = map[string]http.HandlerFunc{
	"nothing": func(http.ResponseWriter, *http.Request) {},
	"sniffed-in-pieces": func(w http.ResponseWriter, _ *http.Request) {
		io.WriteString(w, "<ht")
		io.WriteString(w, "ml>")
	},
	"sniffed-and-large": func(w http.ResponseWriter, _ *http.Request) {
		io.WriteString(w, "%PDF-"+strings.Repeat("0123456789", 100_000))
	},
	"sniffing-off": func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Content-Type"] = nil
		io.WriteString(w, "<html>")
	},
	"encoded": func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "br")
		io.WriteString(w, "<html>")
	},
	"flushed-first": func(w http.ResponseWriter, _ *http.Request) {
		w.(http.Flusher).Flush()
		io.WriteString(w, "<html>")
	},
	"late-header-and-status": func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusCreated)
		w.Header().Set("X-Late", "yes")
		w.WriteHeader(http.StatusConflict)
		io.WriteString(w, "made")
	},
	"odd-headers": func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Add("Set-Cookie", "a=1")
		w.Header().Add("Set-Cookie", "b=2")
		w.Header().Set("X-Lines", " one\nX-Other\r\ntwo ")
		w.Header().Set("Not a name", "x")
	},
	"early-hints": func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusEarlyHints)
		w.WriteHeader(http.StatusAccepted)
	},
	"no-content": func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusNoContent)
		if _, err := io.WriteString(w, "dropped"); err != http.ErrBodyNotAllowed {
			panic(err)
		}
	},
	"not-modified": func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/css")
		w.WriteHeader(http.StatusNotModified)
	},
	"error":    func(w http.ResponseWriter, r *http.Request) { http.NotFound(w, r) },
	"redirect": func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/there", http.StatusFound) },
	"request": func(w http.ResponseWriter, r *http.Request) {
		_, _, err := net.SplitHostPort(r.RemoteAddr)
		fmt.Fprintln(w, r.RequestURI, r.URL.Path, r.Proto, r.ContentLength, r.Body == http.NoBody, err)
		fmt.Fprintln(w, r.Host != "", r.Header["Host"], r.Context().Value(http.ServerContextKey) != nil)
	},
}

func init() {
	routes.HandleFunc("/replies", func(w http.ResponseWriter, _ *http.Request) {
		for name := range replies {
			fmt.Fprintln(w, name)
		}
	})
	routes.HandleFunc("/reply/{name}", func(w http.ResponseWriter, r *http.Request) {
		replies[r.PathValue("name")](w, r)
	})
	routes.HandleFunc("/reference", reference)
}

// reference reports what net/http's server answers to the method and target in the query.
func reference(w http.ResponseWriter, r *http.Request) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	server := &http.Server{Handler: routes}
	go server.Serve(listener)
	defer server.Close()

	url := "http://" + listener.Addr().String() + r.FormValue("target")
	reply := must(new(http.Transport).RoundTrip(must(http.NewRequest(r.FormValue("method"), url, nil))))
	defer reply.Body.Close()
	body := must(io.ReadAll(reply.Body))
	json.NewEncoder(w).Encode(map[string]any{"status": reply.StatusCode, "headers": reply.Header, "body": string(body)})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
