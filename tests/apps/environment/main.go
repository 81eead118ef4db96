// A Fission environment. Its functions are text, which it sends back with all that it was told.
//
// With the argument `note PATH TEXT` it only adds a line to a file, as an init container might.
package main

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
)

type function struct {
	Instance    string `json:"instance"`
	Path        string `json:"path"`
	ContentType string `json:"contentType"`
	Request     string `json:"request"`
	Code        string `json:"code"`
}

var loaded atomic.Pointer[function]

func main() {
	if len(os.Args) == 4 && os.Args[1] == "note" {
		note(os.Args[2], os.Args[3])
		return
	}
	http.HandleFunc("POST /specialize", specialize)
	http.HandleFunc("POST /v2/specialize", specialize)
	http.HandleFunc("/file", func(w http.ResponseWriter, r *http.Request) {
		content, err := os.ReadFile(r.FormValue("path"))
		if err != nil {
			http.Error(w, err.Error(), http.StatusNotFound)
		}
		w.Write(content)
	})
	http.HandleFunc("/variable", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, os.Getenv(r.FormValue("name")))
	})
	http.HandleFunc("/relay", func(w http.ResponseWriter, r *http.Request) {
		response, err := http.Get(r.FormValue("url"))
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer response.Body.Close()
		io.Copy(w, response.Body)
	})
	http.HandleFunc("/say", func(_ http.ResponseWriter, r *http.Request) { log.Print(r.FormValue("text")) })
	http.HandleFunc("/exit", func(http.ResponseWriter, *http.Request) { os.Exit(3) })
	http.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		if loaded.Load() == nil {
			http.Error(w, "not specialized", http.StatusTeapot)
			return
		}
		json.NewEncoder(w).Encode(loaded.Load())
	})
	log.Fatal(http.ListenAndServe(cmp.Or(os.Getenv("LISTEN"), ":8888"), nil))
}

func specialize(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	request := struct{ Filepath, FunctionName string }{Filepath: "/userfunc/user"}
	json.Unmarshal(body, &request)
	// Several of Fission's own environments rename the code, or write beside it.
	moved := request.Filepath + ".txt"
	if err := os.Rename(request.Filepath, moved); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	code, err := os.ReadFile(filepath.Join(moved, request.FunctionName))
	switch {
	case err != nil:
		log.Print("this is what the log says")
		http.Error(w, err.Error(), http.StatusInternalServerError)
	case string(code) == "crash":
		log.Fatal("crashing as asked")
	case string(code) == "hang":
		<-r.Context().Done()
	default:
		loaded.Store(&function{rand.Text(), r.URL.Path, r.Header.Get("Content-Type"), string(body), string(code)})
		w.WriteHeader(http.StatusAccepted)
	}
}

func note(path, text string) {
	file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Fprintln(file, text)
}
