// Package descriptors keeps hearth's descriptors from child processes.
//
// It imports so little that it is initialised before any package that could start one.
package descriptors

import "syscall"

const (
	// Frames is the socket to hearth.
	Frames = 3
	// Tickets is the pipe that holds a byte for each request that may start.
	Tickets = 4
)

func init() {
	syscall.CloseOnExec(Frames)
	syscall.CloseOnExec(Tickets)
}
