package main

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"time"

	"example.com/greeting"
	"example.com/subject/words"
)

// Handle does what the event-type header says.
func Handle(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	switch action := r.Header.Get("event-type"); action {
	case "echo":
		w.Write(body)
	case "greet":
		fmt.Fprintf(w, "Grüße, %s ✓", body)
	case "json":
		w.Header().Set("Content-Type", "application/json")
		w.Write(total(body))
	case "method":
		fmt.Fprint(w, r.Method)
	case "header":
		w.Header().Set("X-Reply", r.Header.Get("X-Note"))
		fmt.Fprint(w, r.Header.Get("X-Note"))
	case "query":
		fmt.Fprint(w, r.URL.Query().Get("q"))
	case "path":
		fmt.Fprint(w, r.Header.Get("X-Fission-Params-Id"))
	case "status":
		w.WriteHeader(http.StatusTeapot)
		fmt.Fprint(w, "teapot")
	case "throw":
		panic("thrown on purpose")
	case "hang":
		time.Sleep(time.Hour)
	case "log":
		fmt.Printf("out %s\n", body)
		log.Printf("err %s", body)
		fmt.Fprint(w, "logged")
	case "file":
		w.Write(must(os.ReadFile(string(body))))
	case "variable":
		fmt.Fprint(w, os.Getenv(string(body)))
	case "sibling":
		fmt.Fprint(w, words.Sibling)
	case "dependency":
		fmt.Fprint(w, greeting.Text)
	default:
		http.Error(w, "unknown action "+action, http.StatusBadRequest)
	}
}

func total(body []byte) []byte {
	var order struct {
		Name    string
		Numbers []float64
	}
	if err := json.Unmarshal(body, &order); err != nil {
		panic(err)
	}
	sum := 0.0
	for _, number := range order.Numbers {
		sum += number
	}
	return must(json.Marshal(map[string]any{"name": order.Name, "sum": sum}))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
