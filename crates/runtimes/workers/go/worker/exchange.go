package worker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"sync"
	"syscall"
	"time"
)

const (
	firstReplyCredit = 256 << 10
	requestWindow    = 256 << 10
	maxChunkBytes    = 256 << 10
	maxHeadBytes     = maxPayloadBytes - maxChunkBytes
	statusCallerGone = 499
)

var (
	errCallerGone  = fmt.Errorf("the caller has gone: %w", syscall.EPIPE)
	errHeadTooLong = errors.New("the response's headers are too long")
)

// exchange is one request and its reply, with flow control both ways. It ends exactly once.
type exchange struct {
	owner         *owner
	link          *connection
	id            uint32
	started       time.Time
	onEnd         func()
	context       context.Context
	cancelContext context.CancelFunc

	// Never held while sending, so that frames are received while the socket is full.
	mutex         sync.Mutex
	changed       sync.Cond
	unread        bytes.Buffer
	expectsData   bool
	requestCredit int
	replyCredit   int
	readDeadline  time.Time
	writeDeadline time.Time
	endsOnCancel  bool
	isCancelled   bool
	hasEnded      bool

	// Keeps the request's frames in order.
	sending      sync.Mutex
	sentResponse bool
}

func newExchange(link *connection, request frame, onEnd func()) *exchange {
	e := &exchange{
		link:        link,
		id:          request.id,
		started:     time.Now(),
		onEnd:       onEnd,
		expectsData: request.more,
		replyCredit: firstReplyCredit,
	}
	e.changed.L = &e.mutex
	e.context, e.cancelContext = context.WithCancel(serverContext)
	return e
}

func (e *exchange) update(change func()) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	change()
	e.changed.Broadcast()
}

// await returns after the next update, or at the deadline. The mutex must be held.
func (e *exchange) await(deadline time.Time) {
	if !deadline.IsZero() {
		timer := time.AfterFunc(time.Until(deadline), func() { e.update(func() {}) })
		defer timer.Stop()
	}
	e.changed.Wait()
}

func hasPassed(deadline time.Time) bool {
	return !deadline.IsZero() && time.Until(deadline) <= 0
}

func (e *exchange) receive(f frame) {
	e.update(func() {
		switch f.kind {
		case kindData:
			e.unread.Write(f.body)
			e.requestCredit -= len(f.body)
			e.expectsData = f.more
		case kindCredit:
			e.replyCredit += int(f.credit)
		case kindCancel:
			e.isCancelled = true
			e.cancelContext()
			if e.endsOnCancel {
				go e.abandon()
			}
		}
	})
}

// upgrade makes Read return the raw bytes of the caller's connection.
func (e *exchange) upgrade() {
	e.update(func() { e.expectsData = true })
}

// detach says that the handler's return will not end the request, so the caller's going must.
func (e *exchange) detach() {
	e.update(func() {
		e.endsOnCancel = true
		if e.isCancelled {
			go e.abandon()
		}
	})
}

// Read reads a streamed body. hearth sends none of it before the first call.
func (e *exchange) Read(into []byte) (int, error) {
	e.grantCredit()
	e.mutex.Lock()
	defer e.mutex.Unlock()
	for {
		switch {
		case e.unread.Len() > 0 || len(into) == 0:
			return e.unread.Read(into)
		case !e.expectsData:
			return 0, io.EOF
		case e.isCancelled:
			return 0, io.ErrUnexpectedEOF
		case e.hasEnded:
			return 0, http.ErrBodyReadAfterClose
		case hasPassed(e.readDeadline):
			return 0, os.ErrDeadlineExceeded
		}
		e.await(e.readDeadline)
	}
}

func (e *exchange) grantCredit() {
	e.mutex.Lock()
	room := requestWindow - e.requestCredit - e.unread.Len()
	isDue := e.expectsData && !e.isCancelled && room >= requestWindow/2
	if isDue {
		e.requestCredit += room
	}
	e.mutex.Unlock()
	if isDue {
		e.emit(frame{kind: kindCredit, credit: uint32(room)})
	}
}

// respond begins the reply. With more, write goes on with it.
func (e *exchange) respond(status int, head, body []byte, more bool) error {
	if len(head) > maxHeadBytes {
		e.fail(fmt.Sprintf("%v: %d bytes, of at most %d", errHeadTooLong, len(head), maxHeadBytes))
		return errHeadTooLong
	}
	elapsed := uint32(math.Min(float64(time.Since(e.started).Microseconds()+1), math.MaxUint32))
	return e.transmit(frame{kind: kindResponse, status: uint16(status), head: head, elapsed: elapsed}, body, more)
}

func (e *exchange) write(body []byte, more bool) error {
	return e.transmit(frame{kind: kindData}, body, more)
}

// transmit sends body, at the caller's pace, in f and as many DATA frames as it takes.
func (e *exchange) transmit(f frame, body []byte, more bool) error {
	for {
		size, err := e.takeCredit(len(body))
		if errors.Is(err, errCallerGone) {
			e.abandon()
			return err
		} else if err != nil {
			e.fail("the response was cut off at the write deadline that the handler set")
			return err
		}
		f.body, body = body[:size], body[size:]
		f.more = more || len(body) > 0
		if !e.emit(f) {
			return errCallerGone
		}
		if len(body) == 0 {
			return nil
		}
		f = frame{kind: kindData}
	}
}

func (e *exchange) takeCredit(wanted int) (int, error) {
	if wanted > maxChunkBytes {
		wanted = maxChunkBytes
	}
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.endsOnCancel = true
	for {
		switch {
		case e.isCancelled || e.hasEnded:
			return 0, errCallerGone
		case hasPassed(e.writeDeadline):
			return 0, os.ErrDeadlineExceeded
		case wanted == 0 || e.replyCredit > 0:
			if wanted > e.replyCredit {
				wanted = e.replyCredit
			}
			e.replyCredit -= wanted
			return wanted, nil
		}
		e.await(e.writeDeadline)
	}
}

// fail ends the request with an error. If it has ended already, the error goes straight to the log.
func (e *exchange) fail(text string) {
	if !e.emit(frame{kind: kindFailed, body: failureText(text)}) {
		fmt.Fprintln(os.Stderr, "After the reply:", text)
	}
}

// abort is how a handler gives up on purpose, as a proxy does when its caller has gone.
func (e *exchange) abort() {
	e.emit(frame{kind: kindFailed, body: failureText("the handler aborted its response with http.ErrAbortHandler")})
}

// abandon ends a request whose reply nobody will read.
func (e *exchange) abandon() {
	e.emit(frame{kind: kindData})
}

// emit reports false, and sends nothing, if the request has ended.
func (e *exchange) emit(f frame) bool {
	e.sending.Lock()
	defer e.sending.Unlock()
	// It changes only with both locks held.
	if e.hasEnded {
		return false
	}
	if f.kind == kindData && !e.sentResponse {
		f = frame{kind: kindResponse, status: statusCallerGone}
	}
	e.sentResponse = e.sentResponse || f.kind == kindResponse
	if f.endsRequest() {
		e.update(func() { e.hasEnded = true })
		e.onEnd()
	}
	f.id = e.id
	e.link.send(f)
	return true
}
