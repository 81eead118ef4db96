package main

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
)

func init() {
	http.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Instance", instance)
		fmt.Fprint(w, cmp.Or(os.Getenv("GREETING"), "hello"))
	})
	http.HandleFunc("/request/", describeRequest)
	http.HandleFunc("/wait", waitAtGate)
	http.HandleFunc("/fetch", fetch)
}

func describeRequest(w http.ResponseWriter, r *http.Request) {
	reply(w, map[string]any{
		"method": r.Method, "uri": r.RequestURI, "host": r.Host, "protocol": r.Proto, "headers": r.Header,
	})
}

// Answers once the test lets it through its gate.
func waitAtGate(w http.ResponseWriter, r *http.Request) {
	gate, err := net.Dial("tcp", net.JoinHostPort(r.FormValue("host"), r.FormValue("port")))
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	defer gate.Close()
	fmt.Fprintln(gate, r.FormValue("gate"), instance)
	io.Copy(io.Discard, gate)
	fmt.Fprint(w, instance)
}

// Passes on the reply from a URL, or answers 502 with the reason why there is none.
func fetch(w http.ResponseWriter, r *http.Request) {
	response, err := http.Get(r.FormValue("url"))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer response.Body.Close()
	w.WriteHeader(response.StatusCode)
	io.Copy(w, response.Body)
}
