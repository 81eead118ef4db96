package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
)

var hasGivenUp atomic.Bool

func init() {
	preparations = append(preparations, announce, linger)
	http.HandleFunc("GET /state/variable", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, os.Getenv(r.FormValue("name")))
	})
	http.HandleFunc("GET /state/file", func(w http.ResponseWriter, r *http.Request) {
		content, err := os.ReadFile(r.FormValue("path"))
		if err != nil {
			http.Error(w, err.Error(), http.StatusNotFound)
		}
		w.Write(content)
	})
	http.HandleFunc("PUT /state/file", func(w http.ResponseWriter, r *http.Request) {
		content, _ := io.ReadAll(r.Body)
		if err := os.WriteFile(r.FormValue("path"), content, 0o644); err != nil {
			http.Error(w, err.Error(), http.StatusForbidden)
		}
	})
	// After a DELETE, this process fails every GET.
	http.HandleFunc("/state/health", func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodDelete {
			hasGivenUp.Store(true)
		} else if hasGivenUp.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
}

func linger() {
	if os.Getenv("LINGER") != "" {
		asked := make(chan os.Signal, 1)
		signal.Notify(asked, syscall.SIGTERM)
		go func() { <-asked; fmt.Println("not leaving") }()
	}
}

// Prints ANNOUNCE, and exits with 3 if the greeting is "crash" or the file in POISON exists.
func announce() {
	if text := os.Getenv("ANNOUNCE"); text != "" {
		fmt.Println(text)
	}
	if _, err := os.Stat(os.Getenv("POISON")); err == nil || os.Getenv("GREETING") == "crash" {
		fmt.Fprintln(os.Stderr, "cannot go on like this")
		os.Exit(3)
	}
}
