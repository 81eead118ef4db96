// Package worker serves an http.Handler over hearth's frames. Every function's executable links it.
package worker

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"sync"
	"unsafe"
)

// Convention turns an entrypoint into a handler, by one platform's rules.
type Convention struct {
	Name string
	// IDHeader is the header, in lower case, that has a request's id.
	IDHeader string
	Load     func(symbols Symbols, entrypoint string) (http.Handler, error)
}

// Main serves the function until hearth closes the socket. module is the path of the function's module.
//
// hearth's launcher has already said READY, read LOAD, and put what that held in the environment. SIGTERM is
// left to Go's runtime, which exits even as process 1, and lets a function that asks for the signal clean up.
func Main(convention Convention, module string, symbols Symbols) {
	if err := run(convention, module, symbols); !isDisconnection(err) {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(convention Convention, module string, symbols Symbols) error {
	asked, entrypoint := takeVariable("HEARTH_CONVENTION"), takeVariable("HEARTH_ENTRYPOINT")
	takeVariable("HEARTH_CODE")
	if asked == "" {
		return errors.New("this executable is a function, which only hearth can start")
	}
	link, err := connect()
	if err != nil {
		return err
	}
	var handler http.Handler
	if asked == convention.Name {
		handler, err = convention.Load(symbols, entrypoint)
	} else {
		err = fmt.Errorf("the executable was built for the convention %q, not %q", convention.Name, asked)
	}
	if err != nil {
		link.send(frame{kind: kindFailed, body: failureText(err.Error())})
		// hearth ends the process once it has read why.
		_, err = link.receive()
		return err
	}
	link.send(frame{kind: kindLoaded})
	s := &server{link: link, handler: handler, module: module, open: map[uint32]*exchange{}}
	s.marker = &marker{idHeader: convention.IDHeader, find: s.findOwner}
	s.marker.takeOverLog()
	return s.serve()
}

func takeVariable(name string) string {
	defer os.Unsetenv(name)
	return os.Getenv(name)
}

type server struct {
	link    *connection
	handler http.Handler
	module  string
	marker  *marker

	mutex sync.Mutex
	// Requests that have not ended. hearth limits how many it sends.
	open map[uint32]*exchange
}

// serve never waits for a handler, so that a slow one holds up no other.
func (s *server) serve() error {
	for {
		f, err := s.link.receive()
		if err != nil {
			return err
		}
		if f.kind == kindRequest {
			s.start(f)
		} else if e := s.find(f.id); e != nil {
			e.receive(f)
		}
	}
}

func (s *server) start(request frame) {
	id := request.id
	if !takeTicket() {
		s.link.send(frame{kind: kindSkipped, id: id})
		return
	}
	e := newExchange(s.link, request, func() { s.forget(id) })
	e.owner = &owner{head: request.head}
	s.mutex.Lock()
	s.open[id] = e
	s.mutex.Unlock()
	s.marker.admit(e.owner)
	go s.call(e, request)
}

func (s *server) find(id uint32) *exchange {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.open[id]
}

func (s *server) findOwner(labels unsafe.Pointer) *owner {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, e := range s.open {
		if unsafe.Pointer(e.owner) == labels {
			return e.owner
		}
	}
	return nil
}

func (s *server) forget(id uint32) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	delete(s.open, id)
}

func (s *server) call(e *exchange, f frame) {
	defer s.marker.depart()
	defer e.cancelContext()
	request, err := newRequest(e, f)
	if err != nil {
		response := newResponse(e, &http.Request{})
		s.marker.run(e.owner, func() { http.Error(response, "400 Bad Request: "+err.Error(), http.StatusBadRequest) })
		response.finish()
		return
	}
	defer removeUploads(request)

	response, hasReturned := newResponse(e, request), false
	defer func() {
		if value := recover(); value == http.ErrAbortHandler {
			e.abort()
		} else if !hasReturned {
			e.fail(describePanic(value, s.module))
		}
	}()
	s.marker.run(e.owner, func() { s.handler.ServeHTTP(response, request) })
	hasReturned = true
	response.finish()
}
