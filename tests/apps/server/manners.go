package main

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

// Ways to start and stop that variables choose, so that a Secret or a ConfigMap can change them.
func init() {
	preparations = append(preparations, announce, linger)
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
