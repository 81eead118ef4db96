package main

import (
	"fmt"
	"net/http"
	"strconv"
	"time"
)

var ballast []byte

func init() {
	http.HandleFunc("/load/compute", func(w http.ResponseWriter, _ *http.Request) {
		for end := time.Now().Add(50 * time.Millisecond); time.Now().Before(end); {
		}
		fmt.Fprint(w, instance)
	})
	http.HandleFunc("/load/keep-memory", func(w http.ResponseWriter, r *http.Request) {
		mib, _ := strconv.Atoi(r.FormValue("mib"))
		ballast = make([]byte, mib<<20)
		for i := 0; i < len(ballast); i += 4096 {
			ballast[i] = 1
		}
		fmt.Fprint(w, instance)
	})
}
