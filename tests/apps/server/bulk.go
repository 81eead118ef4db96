package main

import (
	"fmt"
	"io"
	"net/http"
	"sync"
)

// The names of the floods that are under way.
var floods sync.Map

func init() {
	http.HandleFunc("/bulk/flood", flood)
	http.HandleFunc("/bulk/is-flooding", func(w http.ResponseWriter, r *http.Request) {
		_, isFlooding := floods.Load(r.URL.RawQuery)
		reply(w, isFlooding)
	})
	http.HandleFunc("/bulk/count", func(w http.ResponseWriter, r *http.Request) {
		count, _ := io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, count)
	})
}

// Sends until its caller has gone. The query is its name.
func flood(w http.ResponseWriter, r *http.Request) {
	floods.Store(r.URL.RawQuery, true)
	defer floods.Delete(r.URL.RawQuery)
	for part := make([]byte, 32<<10); ; {
		if _, err := w.Write(part); err != nil {
			return
		}
	}
}
