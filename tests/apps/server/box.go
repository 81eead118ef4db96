package main

// Shows a container from inside, by requests under /box/ and by the arguments `box STEP...`.

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

var boxBorn = time.Now()
var boxFirstProbe, boxProbes atomic.Int64
var boxIsSick atomic.Bool

func init() {
	if len(os.Args) > 1 && os.Args[1] == "box" {
		// Keeps the steps on the main thread, which is the one that a signal is offered to.
		runtime.LockOSThread()
		preparations = append(preparations, takeSteps)
	}
	actions := map[string]func(path, value string) (any, error){
		"self":   describeSelf,
		"stat":   describeFile,
		"read":   func(path, _ string) (any, error) { text, err := os.ReadFile(path); return string(text), err },
		"write":  func(path, text string) (any, error) { return nil, appendText(path, text) },
		"open":   openFile,
		"owner":  describeOwner,
		"lock":   func(path, _ string) (any, error) { return nil, os.Chmod(path, 0) },
		"folder": func(path, _ string) (any, error) { return nil, os.MkdirAll(path, 0o755) },
		"fill":   fillFile,
		"sicken": func(_, value string) (any, error) { boxIsSick.Store(value == "yes"); return nil, nil },
		"step":   func(step, _ string) (any, error) { takeStep(step); return nil, nil },
		"unshare": func(_, _ string) (any, error) {
			child := exec.Command("/proc/self/exe", "box", "exit=0")
			child.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWUSER}
			return nil, child.Run()
		},
	}
	for name, act := range actions {
		http.HandleFunc("/box/"+name, func(w http.ResponseWriter, r *http.Request) {
			if result, err := act(r.FormValue("path"), r.FormValue("value")); err != nil {
				http.Error(w, err.Error(), http.StatusConflict)
			} else {
				reply(w, result)
			}
		})
	}
	http.HandleFunc("/box/health", func(w http.ResponseWriter, _ *http.Request) {
		boxFirstProbe.CompareAndSwap(0, int64(time.Since(boxBorn)))
		boxProbes.Add(1)
		if boxIsSick.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
}

func describeSelf(_, _ string) (any, error) {
	hostname, _ := os.Hostname()
	folder, _ := os.Getwd()
	input, err := io.ReadAll(os.Stdin)
	return map[string]any{
		"instance": instance, "pid": os.Getpid(), "user": os.Getuid(), "group": os.Getgid(), "args": os.Args,
		"env": os.Environ(), "hostname": hostname, "folder": folder, "input": string(input),
		"probes": boxProbes.Load(), "firstProbe": time.Duration(boxFirstProbe.Load()).Seconds(),
	}, err
}

func describeFile(path, _ string) (any, error) {
	about, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	link, _ := os.Readlink(path)
	return map[string]any{"mode": about.Mode().String(), "link": link}, nil
}

func describeOwner(path, _ string) (any, error) {
	var about syscall.Stat_t
	err := syscall.Stat(path, &about)
	return []uint32{about.Uid, about.Gid}, err
}

// Takes the user and the group of this number.
func become(id int) error {
	if err := syscall.Setgroups([]int{id}); err != nil {
		return os.NewSyscallError("setgroups", err)
	}
	if err := syscall.Setgid(id); err != nil {
		return os.NewSyscallError("setgid", err)
	}
	return os.NewSyscallError("setuid", syscall.Setuid(id))
}

// Leaves it to that user alone.
func give(path, owner string) error {
	id, _ := strconv.Atoi(owner)
	if err := os.Chown(path, id, id); err != nil {
		return err
	}
	return os.Chmod(path, 0o700)
}

func openFile(path, flags string) (any, error) {
	number, _ := strconv.Atoi(flags)
	file, err := os.OpenFile(path, number, 0o644)
	if err != nil {
		return nil, err
	}
	return nil, file.Close()
}

func appendText(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.WriteString(text)
	return err
}

func fillFile(path, mebibytes string) (any, error) {
	count, err := strconv.Atoi(mebibytes)
	for chunk := strings.Repeat("x", 1<<20); count > 0 && err == nil; count-- {
		err = appendText(path, chunk)
	}
	return nil, err
}

// Once the steps are done, it serves.
func takeSteps() {
	for _, step := range os.Args[2:] {
		takeStep(step)
	}
}

func takeStep(step string) {
	name, value, _ := strings.Cut(step, "=")
	number, _ := strconv.Atoi(value)
	var err error
	switch name {
	case "say":
		fmt.Println(value)
	case "write":
		path, text, _ := strings.Cut(value, "=")
		err = appendText(path, text)
	case "need":
		_, err = os.Stat(value)
	case "become":
		err = become(number)
	case "give":
		path, owner, _ := strings.Cut(value, "=")
		err = give(path, owner)
	case "allocate":
		runtime.KeepAlive(strings.Repeat("x", number<<20))
	case "trap":
		caught := make(chan os.Signal, 1)
		signal.Notify(caught, syscall.Signal(number))
		go func() { fmt.Println("caught", <-caught); os.Exit(0) }()
	case "deafen":
		// Go's runtime handles every signal, and only the kernel can undo that.
		var byDefault [4]uint64
		syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(number), uintptr(unsafe.Pointer(&byDefault)), 0, 8, 0, 0)
	case "sigwait":
		// As tini does: while it waits, the signal shows as neither handled nor blocked.
		mask := uint64(1) << (number - 1)
		syscall.RawSyscall6(syscall.SYS_RT_SIGPROCMASK, 0, uintptr(unsafe.Pointer(&mask)), 0, 8, 0, 0)
		fmt.Println("waiting")
		for got := uintptr(0); got != uintptr(number); {
			got, _, _ = syscall.Syscall6(syscall.SYS_RT_SIGTIMEDWAIT, uintptr(unsafe.Pointer(&mask)), 0, 0, 8, 0, 0)
		}
	case "child":
		child := exec.Command("/proc/self/exe", "box", value)
		child.Stdout, child.Stderr = os.Stdout, os.Stderr
		err = child.Start()
	case "idle":
		time.Sleep(time.Hour)
	case "exit":
		os.Exit(number)
	default:
		err = fmt.Errorf("no such step: %s", step)
	}
	if err != nil {
		log.Fatal(err)
	}
}
