package worker

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"strconv"
	"time"
)

// A reply of up to this size that is not flushed goes out whole, and so with a Content-Length.
const bufferBytes = 64 << 10

const (
	unknownLength = -1
	sniffedBytes  = 512
)

// response is an http.ResponseWriter with the rules of net/http's own.
type response struct {
	exchange  *exchange
	header    http.Header
	isForHead bool
	mayHijack bool

	// WriteHeader fixes these.
	status         int
	head           []byte
	needsType      bool
	declaredLength int64

	buffer     []byte
	written    int64
	hasBegun   bool
	isHijacked bool
	// Once a send has failed, all writes do.
	err error
}

func newResponse(e *exchange, request *http.Request) *response {
	return &response{
		exchange:       e,
		header:         http.Header{},
		isForHead:      request.Method == http.MethodHead,
		mayHijack:      request.Header.Get("Upgrade") != "",
		declaredLength: unknownLength,
	}
}

func (r *response) Header() http.Header {
	return r.header
}

func (r *response) WriteHeader(status int) {
	switch {
	case r.isHijacked:
		log.Print("http: response.WriteHeader on hijacked connection")
	case r.status != 0:
		log.Printf("http: superfluous response.WriteHeader call with %d, after %d", status, r.status)
	case status < 100 || status > 999:
		panic(fmt.Sprintf("invalid WriteHeader code %d", status))
	case status < 200 && status != http.StatusSwitchingProtocols:
		// Frames have no interim replies. The headers go out with the final one.
	default:
		r.fixHead(status)
	}
}

func (r *response) fixHead(status int) {
	r.status = status
	if text := r.header.Get("Content-Length"); text != "" {
		if length, err := strconv.ParseInt(text, 10, 64); err == nil && length >= 0 {
			r.declaredLength = length
		} else {
			log.Printf("http: invalid Content-Length of %q", text)
			r.header.Del("Content-Length")
		}
	}
	if !r.allowsBody() {
		r.header.Del("Content-Length")
	}
	if status == http.StatusNotModified {
		r.header.Del("Content-Type")
	}
	_, hasType := r.header["Content-Type"]
	r.needsType = !hasType && r.header.Get("Content-Encoding") == ""
	r.head = encodeHead(r.header)
}

func (r *response) defaultToOK() {
	if r.status == 0 {
		r.fixHead(http.StatusOK)
	}
}

func (r *response) allowsBody() bool {
	return r.status >= 200 && r.status != http.StatusNoContent && r.status != http.StatusNotModified
}

func (r *response) Write(data []byte) (int, error) {
	if r.isHijacked {
		return 0, http.ErrHijacked
	}
	r.defaultToOK()
	switch {
	case len(data) == 0 || r.err != nil:
		return 0, r.err
	case !r.allowsBody():
		return 0, http.ErrBodyNotAllowed
	}
	r.written += int64(len(data))
	if r.declaredLength != unknownLength && r.written > r.declaredLength {
		return 0, http.ErrContentLength
	}
	if len(r.buffer)+len(data) <= bufferBytes {
		r.buffer = append(r.buffer, data...)
		return len(data), nil
	}
	// The first bytes decide the type. The rest need no copy.
	start := data
	if len(start) > sniffedBytes {
		start = start[:sniffedBytes]
	}
	r.buffer = append(r.buffer, start...)
	if rest := data[len(start):]; r.FlushError() == nil && len(rest) > 0 {
		r.send(rest, true)
	}
	if r.err != nil {
		return 0, r.err
	}
	return len(data), nil
}

func (r *response) WriteString(text string) (int, error) {
	return r.Write([]byte(text))
}

func (r *response) Flush() {
	// The next Write reports it.
	_ = r.FlushError()
}

// FlushError is what http.ResponseController calls.
func (r *response) FlushError() error {
	if r.isHijacked {
		return http.ErrHijacked
	}
	r.defaultToOK()
	if !r.hasBegun || len(r.buffer) > 0 {
		r.send(r.buffer, true)
		r.buffer = r.buffer[:0]
	}
	return r.err
}

// finish ends the request, once its handler has returned.
func (r *response) finish() {
	if r.isHijacked {
		return
	}
	r.defaultToOK()
	isDeclared := r.declaredLength != unknownLength
	if isDeclared && r.written != r.declaredLength && r.allowsBody() && !r.isForHead && r.isWanted() {
		r.exchange.fail(fmt.Sprintf("the handler wrote %d bytes, but its Content-Length is %d", r.written, r.declaredLength))
		return
	}
	if r.isForHead && !isDeclared && r.written > 0 {
		r.head = appendField(r.head, "Content-Length", strconv.FormatInt(r.written, 10))
	}
	r.send(r.buffer, false)
}

func (r *response) isWanted() bool {
	return r.err == nil && r.exchange.context.Err() == nil
}

func (r *response) send(body []byte, more bool) {
	if r.err != nil {
		return
	}
	if !r.hasBegun && r.needsType && len(body) > 0 {
		r.head = appendField(r.head, "Content-Type", http.DetectContentType(body))
	}
	if r.isForHead {
		body = nil
	}
	if r.hasBegun {
		r.err = r.exchange.write(body, more)
	} else {
		r.hasBegun, r.err = true, r.exchange.respond(r.status, r.head, body, more)
	}
}

func (r *response) SetReadDeadline(deadline time.Time) error {
	r.exchange.update(func() { r.exchange.readDeadline = deadline })
	return nil
}

func (r *response) SetWriteDeadline(deadline time.Time) error {
	r.exchange.update(func() { r.exchange.writeDeadline = deadline })
	return nil
}

// EnableFullDuplex has nothing to do: the body can always be read while the reply is written.
func (r *response) EnableFullDuplex() error {
	return nil
}

// CloseNotify is deprecated, but Gin's streams depend on it.
func (r *response) CloseNotify() <-chan bool {
	closed := make(chan bool, 1)
	context.AfterFunc(r.exchange.context, func() { closed <- true })
	return closed
}
