package worker

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"
)

// Hijack hands over the connection of a request that offers a WebSocket. The request ends when that is closed.
func (r *response) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	switch {
	case r.isHijacked:
		return nil, nil, http.ErrHijacked
	case !r.mayHijack:
		return nil, nil, fmt.Errorf("%w: only a request for a WebSocket can be hijacked", http.ErrNotSupported)
	}
	e := r.exchange
	e.update(func() { e.readDeadline, e.writeDeadline = time.Time{}, time.Time{} })
	// Some libraries answer through the ResponseWriter, and others write their own reply to the connection.
	if r.status != 0 {
		if err := r.FlushError(); err != nil {
			return nil, nil, err
		}
	}
	r.isHijacked = true
	e.detach()

	ours, theirs := net.Pipe()
	go relay(e, ours, r.status)
	return hijacked{theirs}, bufio.NewReadWriter(bufio.NewReader(theirs), bufio.NewWriter(theirs)), nil
}

// relay joins a pipe to the exchange. status is that of the reply, or 0 if that is yet to come down the pipe.
func relay(e *exchange, pipe net.Conn, status int) {
	defer pipe.Close()
	reader := bufio.NewReader(pipe)
	var outgoing io.Reader = reader
	if status == 0 {
		reply, err := http.ReadResponse(reader, nil)
		if err != nil {
			e.fail(fmt.Sprintf("the handler wrote no HTTP reply to the connection that it hijacked: %v", err))
			return
		}
		if status = reply.StatusCode; status != http.StatusSwitchingProtocols {
			outgoing = reply.Body
		}
		if e.respond(status, encodeHead(reply.Header), nil, true) != nil {
			return
		}
	}
	// Whatever stops a copy, the connection is over, and the other side learns that from its closing.
	if status == http.StatusSwitchingProtocols {
		e.upgrade()
		go func() {
			defer pipe.Close()
			_, _ = io.Copy(pipe, e)
		}()
	}
	_, _ = io.Copy(replyWriter{e}, outgoing)
	_ = e.write(nil, false)
}

type replyWriter struct{ exchange *exchange }

func (w replyWriter) Write(data []byte) (int, error) {
	if err := w.exchange.write(data, true); err != nil {
		return 0, err
	}
	return len(data), nil
}

// hijacked has the addresses of a TCP connection, which libraries take for granted.
type hijacked struct{ net.Conn }

func (hijacked) LocalAddr() net.Addr  { return address }
func (hijacked) RemoteAddr() net.Addr { return address }
