package worker

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// The peer is hearth. The caller's own address is in X-Forwarded-For.
const peer = "127.0.0.1:0"

var address = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}

// serverContext has what net/http's server puts in every request's. httputil.ReverseProxy, for one, looks for it.
var serverContext = context.WithValue(
	context.WithValue(context.Background(), http.ServerContextKey, &http.Server{}),
	http.LocalAddrContextKey, net.Addr(address),
)

// newRequest gives a REQUEST the shape that net/http's server would.
func newRequest(e *exchange, f frame) (*http.Request, error) {
	fields := strings.Split(string(f.head), "\n")
	if len(fields)%2 != 0 {
		return nil, errors.New("malformed head")
	}
	target, err := url.ParseRequestURI(fields[1])
	if err != nil {
		return nil, err
	}
	request := http.Request{
		Method:        fields[0],
		URL:           target,
		RequestURI:    fields[1],
		Proto:         "HTTP/1.1",
		ProtoMajor:    1,
		ProtoMinor:    1,
		Header:        make(http.Header, len(fields)/2),
		Body:          http.NoBody,
		ContentLength: int64(len(f.body)),
		RemoteAddr:    peer,
	}
	if f.more {
		request.Body, request.ContentLength = io.NopCloser(e), -1
	} else if len(f.body) > 0 {
		request.Body = io.NopCloser(bytes.NewReader(f.body))
	}
	for at := 2; at < len(fields); at += 2 {
		addHeader(&request, fields[at], fields[at+1])
	}
	return request.WithContext(e.context), nil
}

func addHeader(request *http.Request, name, value string) {
	switch name {
	case "host":
		request.Host = value
		return
	case "transfer-encoding":
		request.TransferEncoding, request.ContentLength = []string{value}, -1
		return
	case "content-length":
		if length, err := strconv.ParseInt(value, 10, 64); err == nil {
			request.ContentLength = length
		}
	}
	request.Header.Add(name, value)
}

// removeUploads deletes the files that ParseMultipartForm has made.
func removeUploads(request *http.Request) {
	if request.MultipartForm != nil {
		// The handler may have moved them.
		_ = request.MultipartForm.RemoveAll()
	}
}
