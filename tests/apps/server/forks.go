package main

import (
	"net/http"
	"strconv"
	"syscall"
)

func init() {
	// Makes up to `count` idle processes, ends them, and says how many it could make.
	http.HandleFunc("/load/fork", func(w http.ResponseWriter, r *http.Request) {
		count, _ := strconv.Atoi(r.FormValue("count"))
		children := make([]int, 0, count)
		for len(children) < count {
			child, failure := forkIdler()
			if failure != 0 {
				break
			}
			children = append(children, int(child))
		}
		// Raw calls, since at the limit Go's runtime could not start the thread that an ordinary one may take.
		for _, child := range children {
			syscall.RawSyscall(syscall.SYS_KILL, uintptr(child), uintptr(syscall.SIGKILL), 0)
			syscall.RawSyscall6(syscall.SYS_WAIT4, uintptr(child), 0, 0, 0, 0, 0)
		}
		reply(w, len(children))
	})
}

// The child has none of the runtime's threads, and so must never call into it.
//
//go:nosplit
func forkIdler() (uintptr, syscall.Errno) {
	child, _, failure := syscall.RawSyscall(syscall.SYS_CLONE, uintptr(syscall.SIGCHLD), 0, 0)
	for failure == 0 && child == 0 {
		syscall.RawSyscall6(syscall.SYS_PPOLL, 0, 0, 0, 0, 0, 0)
	}
	return child, failure
}
