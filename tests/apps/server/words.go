package main

import (
	"fmt"
	"net/http"
)

func init() {
	http.HandleFunc("/utter", func(_ http.ResponseWriter, r *http.Request) {
		fmt.Println(r.FormValue("text"))
	})
}
