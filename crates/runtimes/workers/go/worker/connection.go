package worker

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"

	"hearth.invalid/worker/descriptors"
)

const (
	headerBytes     = 20
	maxPayloadBytes = 1 << 20
)

type kind uint8

const (
	kindLoaded kind = iota + 3
	kindFailed
	kindRequest
	kindResponse
	kindData
	kindCredit
	kindCancel
	kindSkipped
)

type frame struct {
	kind    kind
	id      uint32
	more    bool
	status  uint16
	credit  uint32
	elapsed uint32
	head    []byte
	body    []byte
}

func (f *frame) endsRequest() bool {
	return f.kind != kindCredit && !f.more
}

func (f *frame) appendTo(bytes []byte) []byte {
	argument, more := uint32(len(f.head)), byte(0)
	if f.kind == kindCredit {
		argument = f.credit
	}
	if f.more {
		more = 1
	}
	order := binary.LittleEndian
	bytes = order.AppendUint32(bytes, uint32(len(f.head)+len(f.body)))
	bytes = order.AppendUint32(bytes, f.id)
	bytes = append(bytes, byte(f.kind), more)
	bytes = order.AppendUint16(bytes, f.status)
	bytes = order.AppendUint32(bytes, argument)
	bytes = order.AppendUint32(bytes, f.elapsed)
	return append(append(bytes, f.head...), f.body...)
}

// connection is the worker's end of the socket. One goroutine receives, and any may send.
type connection struct {
	socket *os.File
	reader *bufio.Reader
	header [headerBytes]byte

	sending sync.Mutex
	encoded []byte
}

func connect() (*connection, error) {
	// A reader that parks, instead of blocking its thread, lets the handler run on that thread at once.
	if err := syscall.SetNonblock(descriptors.Frames, true); err != nil {
		return nil, fmt.Errorf("cannot use the socket to hearth: %w", err)
	}
	socket := os.NewFile(descriptors.Frames, "frames")
	return &connection{socket: socket, reader: bufio.NewReader(socket)}, nil
}

func (c *connection) receive() (frame, error) {
	header, order := c.header[:], binary.LittleEndian
	if _, err := io.ReadFull(c.reader, header); err != nil {
		return frame{}, err
	}
	f := frame{id: order.Uint32(header[4:]), kind: kind(header[8]), more: header[9] != 0}
	length, argument := order.Uint32(header), order.Uint32(header[12:])
	var headLength uint32
	switch f.kind {
	case kindRequest:
		headLength = argument
	case kindCredit:
		f.credit = argument
	}
	if length > maxPayloadBytes || headLength > length {
		return frame{}, fmt.Errorf("malformed frame: %d bytes with a head of %d", length, headLength)
	}
	payload := make([]byte, length)
	_, err := io.ReadFull(c.reader, payload)
	f.head, f.body = payload[:headLength], payload[headLength:]
	return f, err
}

func (c *connection) send(f frame) {
	c.sending.Lock()
	defer c.sending.Unlock()
	c.encoded = f.appendTo(c.encoded[:0])
	// This fails only once hearth has gone, and then the receiver ends the process.
	_, _ = c.socket.Write(c.encoded)
}

func isDisconnection(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET)
}

// takeTicket reports false if hearth has taken the next request back.
func takeTicket() bool {
	var ticket [1]byte
	count, _ := syscall.Read(descriptors.Tickets, ticket[:])
	return count == 1
}
