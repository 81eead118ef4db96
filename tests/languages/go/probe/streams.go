package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"os/exec"
	"time"

	coder "github.com/coder/websocket"
	gorilla "github.com/gorilla/websocket"
)

var (
	lines = make(chan string)
	// Listed before the worker has started.
	inherited = must(exec.Command("sh", "-c", "for fd in 3 4; do [ ! -e /proc/$$/fd/$fd ] || echo $fd; done").Output())
)

func init() {
	routes.HandleFunc("/inherited", func(w http.ResponseWriter, _ *http.Request) { w.Write(inherited) })
	routes.HandleFunc("/say", func(_ http.ResponseWriter, r *http.Request) { lines <- r.FormValue("line") })
	routes.HandleFunc("/listen", func(w http.ResponseWriter, r *http.Request) {
		for {
			w.(http.Flusher).Flush()
			select {
			case line := <-lines:
				fmt.Fprintln(w, line)
			case <-r.Context().Done():
				log.Print("the listener has gone")
				return
			}
		}
	})
	routes.HandleFunc("/wait", func(_ http.ResponseWriter, r *http.Request) {
		log.Print("waiting")
		<-r.Context().Done()
		log.Print("the wait ended with ", r.Context().Err())
	})
	routes.HandleFunc("/impatient", func(w http.ResponseWriter, r *http.Request) {
		http.NewResponseController(w).SetReadDeadline(time.Now().Add(time.Millisecond))
		_, err := io.ReadAll(r.Body)
		fmt.Fprint(w, err)
	})
	routes.HandleFunc("/short", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "9")
		fmt.Fprint(w, "short")
	})
	routes.HandleFunc("/nil-map", func(http.ResponseWriter, *http.Request) {
		var headers http.Header
		headers.Set("a", "b") // It panics in the standard library.
	})
	routes.HandleFunc("/panic-midway", func(w http.ResponseWriter, _ *http.Request) {
		w.(http.Flusher).Flush()
		panic(<-lines)
	})
	routes.HandleFunc("/hijack", func(w http.ResponseWriter, _ *http.Request) {
		_, _, err := http.NewResponseController(w).Hijack()
		fmt.Fprint(w, err)
	})
	routes.HandleFunc("/gorilla", echoWithGorilla)
	routes.HandleFunc("/coder", echoWithCoder)
}

// This library writes its own reply to the connection. The socket outlives the handler.
func echoWithGorilla(w http.ResponseWriter, r *http.Request) {
	socket := must(new(gorilla.Upgrader).Upgrade(w, r, nil))
	go func() {
		defer socket.Close()
		for {
			kind, message, err := socket.ReadMessage()
			if err != nil {
				log.Print("gorilla: ", err)
				return
			}
			socket.WriteMessage(kind, message)
		}
	}()
}

// This one answers through the ResponseWriter first.
func echoWithCoder(w http.ResponseWriter, r *http.Request) {
	socket := must(coder.Accept(w, r, nil))
	socket.SetReadLimit(-1)
	for {
		kind, message, err := socket.Read(r.Context())
		if err != nil {
			log.Print("coder: ", err)
			socket.CloseNow()
			return
		}
		if string(message) == "panic" {
			panic("asked to")
		}
		socket.Write(r.Context(), kind, message)
	}
}
