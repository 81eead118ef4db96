package main

import (
	"fmt"
	"log"
	"log/slog"
	"net/http"
)

var chores = make(chan chan bool)

func init() {
	routes.HandleFunc("/start-chores", func(http.ResponseWriter, *http.Request) {
		go func() {
			for done := range chores {
				log.Print("a chore, logged")
				fmt.Println("a chore, printed")
				close(done)
			}
		}()
	})
	routes.HandleFunc("/log", func(http.ResponseWriter, *http.Request) {
		done := make(chan bool)
		go func() {
			slog.Info("in a goroutine of its own")
			chores <- done
		}()
		<-done
	})
}
