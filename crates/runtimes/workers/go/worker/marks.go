package worker

import (
	"bytes"
	"log"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"
)

const (
	noRequest = "\x1fhearth:\x1e"
	// A span costs two writes, so a busy function gets one only this often.
	spanInterval = time.Millisecond
	spanBurst    = 100 * spanInterval
)

// The function may have replaced os.Stderr.
var stderr = os.NewFile(2, "/dev/stderr")

// The profiler's labels are the only state that a goroutine has, and passes on to those that it starts. The runtime
// promises to keep these two functions; runtime/pprof has no way to read them.

//go:linkname setLabels runtime/pprof.runtime_setProfLabel
func setLabels(labels unsafe.Pointer)

//go:linkname getLabels runtime/pprof.runtime_getProfLabel
func getLabels() unsafe.Pointer

// owner is what a request's goroutines have for their labels.
type owner struct {
	// The profiler must find an empty set here.
	_    [4]uintptr
	head []byte
}

// marker says which request the function's output belongs to.
//
// The package log writes through it. Nothing can come between other code and os.Stdout, so a request that has the
// process to itself gets a span: all output from its start until it returns, or has company, is its own.
type marker struct {
	idHeader string
	// find returns nil unless the labels are those of a request that has not ended.
	find func(labels unsafe.Pointer) *owner

	// How many goroutines are left of handlers that have returned.
	leaving  atomic.Int32
	nextSpan time.Time
	// It changes only while spanMutex is held.
	span      atomic.Pointer[owner]
	spanMutex sync.Mutex
}

func (m *marker) takeOverLog() {
	if file, isFile := log.Writer().(*os.File); isFile && (file.Name() == "/dev/stdout" || file.Name() == "/dev/stderr") {
		log.SetOutput(m)
	}
}

// Write takes one entry of the package log, on the goroutine that made it.
func (m *marker) Write(text []byte) (int, error) {
	if m.span.Load() != nil {
		m.spanMutex.Lock()
		defer m.spanMutex.Unlock()
	}
	if m.span.Load() == nil {
		if mark := m.markOf(m.find(getLabels())); mark != nil {
			if _, err := stderr.Write(append(append(mark, text...), noRequest...)); err != nil {
				return 0, err
			}
			return len(text), nil
		}
	}
	return stderr.Write(text)
}

// admit is called by the one goroutine that starts requests, before each.
func (m *marker) admit(request *owner) {
	m.closeSpan(m.span.Load())
	// Any other goroutine might print.
	if runtime.NumGoroutine()-int(m.leaving.Load()) > 1 || !m.maySpan(time.Now()) {
		return
	}
	if mark := m.markOf(request); mark != nil {
		m.spanMutex.Lock()
		defer m.spanMutex.Unlock()
		m.span.Store(request)
		stderr.Write(mark)
	}
}

// run calls a handler for its request. depart must follow, as the goroutine's last act.
func (m *marker) run(request *owner, handler func()) {
	setLabels(unsafe.Pointer(request))
	defer m.leaving.Add(1)
	defer m.closeSpan(request)
	handler()
}

func (m *marker) depart() {
	m.leaving.Add(-1)
}

func (m *marker) closeSpan(request *owner) {
	if request == nil || m.span.Load() != request {
		return
	}
	m.spanMutex.Lock()
	defer m.spanMutex.Unlock()
	if m.span.Load() == request {
		stderr.WriteString(noRequest)
		m.span.Store(nil)
	}
}

func (m *marker) maySpan(now time.Time) bool {
	if m.nextSpan.Before(now) {
		m.nextSpan = now
	} else if m.nextSpan.Sub(now) > spanBurst {
		return false
	}
	m.nextSpan = m.nextSpan.Add(spanInterval)
	return true
}

func (m *marker) markOf(request *owner) []byte {
	if request == nil {
		return nil
	}
	fields := bytes.Split(request.head, []byte{'\n'})
	for at := 2; at+1 < len(fields); at += 2 {
		if string(fields[at]) == m.idHeader {
			return []byte("\x1fhearth:" + string(fields[at+1]) + "\x1e")
		}
	}
	return nil
}
