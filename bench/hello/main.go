// The server in the benchmark's image.
package main

import (
	"io"
	"log"
	"net/http"
	"os"
)

func main() {
	greet := func(w http.ResponseWriter, r *http.Request) {
		io.WriteString(w, "hello "+r.Header.Get("X-Name"))
	}
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), http.HandlerFunc(greet)))
}
