// The server in the tests' images. It speaks HTTP/1.1 and h2c, and each file adds its own paths.
package main

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"log"
	"net/http"
	"os"
)

// Tells this process from every other.
var instance = rand.Text()

// Run before the port opens. Each file's init may add one.
var preparations []func()

func main() {
	for _, prepare := range preparations {
		prepare()
	}
	server := http.Server{Addr: cmp.Or(os.Getenv("LISTEN"), ":"+os.Getenv("PORT")), Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	log.Fatal(server.ListenAndServe())
}

func reply(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	if err := json.NewEncoder(w).Encode(value); err != nil {
		log.Print(err)
	}
}
