package main

import (
	"crypto/sha1"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"
)

func init() {
	http.HandleFunc("/protocols/echo", echoBody)
	http.HandleFunc("/protocols/status", answerWithStatus)
	http.HandleFunc("/protocols/stall", stall)
	http.HandleFunc("/protocols/drip", drip)
	http.HandleFunc("/protocols/abort", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	http.HandleFunc("/protocols/socket", echoSocket)
	http.HandleFunc("/protocols/upgrade", echoUpgraded)
	http.HandleFunc("/test.Echo/", echoCall)
}

// Returns each part of the body as it arrives, and then the request's trailer.
func echoBody(w http.ResponseWriter, r *http.Request) {
	control := http.NewResponseController(w)
	control.EnableFullDuplex()
	w.Header().Set("Trailer", "X-Sum")
	buffer := make([]byte, 32<<10)
	for {
		length, err := r.Body.Read(buffer)
		w.Write(buffer[:length])
		control.Flush()
		if err != nil {
			break
		}
	}
	w.Header().Set("X-Sum", r.Trailer.Get("X-Sum"))
}

func answerWithStatus(w http.ResponseWriter, r *http.Request) {
	status, _ := strconv.Atoi(r.URL.Query().Get("code"))
	w.WriteHeader(status)
	fmt.Fprint(w, "body")
}

// Sends `first`, if given, and then nothing until the request is cancelled.
func stall(w http.ResponseWriter, r *http.Request) {
	log.Print("stalling ", r.URL.RawQuery)
	if first := r.FormValue("first"); first != "" {
		fmt.Fprint(w, first)
		http.NewResponseController(w).Flush()
	}
	<-r.Context().Done()
	log.Print("cancelled ", r.URL.RawQuery)
}

func drip(w http.ResponseWriter, r *http.Request) {
	for r.Context().Err() == nil {
		fmt.Fprint(w, ".")
		http.NewResponseController(w).Flush()
		time.Sleep(20 * time.Millisecond)
	}
}

// Agrees to the last subprotocol and to compression, and returns each frame as it came. The text "exit" ends the process.
func echoSocket(w http.ResponseWriter, r *http.Request) {
	key := sha1.Sum([]byte(r.Header.Get("Sec-WebSocket-Key") + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"))
	w.Header().Set("Sec-WebSocket-Accept", base64.StdEncoding.EncodeToString(key[:]))
	if offered := r.Header.Get("Sec-WebSocket-Protocol"); offered != "" {
		w.Header().Set("Sec-WebSocket-Protocol", offered[strings.LastIndex(offered, " ")+1:])
	}
	if r.Header.Get("Sec-WebSocket-Extensions") != "" {
		w.Header().Set("Sec-WebSocket-Extensions", "permessage-deflate")
	}
	switchProtocols(w, r, func(in io.Reader, out io.Writer) {
		for {
			head := readExactly(in, 2)
			head[1] &= 0x7f
			extended := readExactly(in, map[byte]int{126: 2, 127: 8}[head[1]])
			length := int(head[1])
			if len(extended) > 0 {
				length = int(binary.BigEndian.Uint64(append(make([]byte, 8-len(extended)), extended...)))
			}
			mask, payload := readExactly(in, 4), readExactly(in, length)
			for index := range payload {
				payload[index] ^= mask[index%4]
			}
			if string(payload) == "exit" {
				os.Exit(1)
			}
			out.Write(append(append(head, extended...), payload...))
			if head[0]&0xf == 8 {
				return
			}
		}
	})
}

func echoUpgraded(w http.ResponseWriter, r *http.Request) {
	switchProtocols(w, r, func(in io.Reader, out io.Writer) { io.Copy(out, in) })
}

func switchProtocols(w http.ResponseWriter, r *http.Request, speak func(io.Reader, io.Writer)) {
	if r.Header.Get("Upgrade") == "" {
		w.WriteHeader(http.StatusUpgradeRequired)
		return
	}
	w.Header().Set("Connection", "Upgrade")
	w.Header().Set("Upgrade", r.Header.Get("Upgrade"))
	w.WriteHeader(http.StatusSwitchingProtocols)
	connection, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		log.Print(err)
		return
	}
	defer connection.Close()
	speak(buffered, connection)
}

// Ends the handler if the caller has gone.
func readExactly(in io.Reader, length int) []byte {
	bytes := make([]byte, length)
	if _, err := io.ReadFull(in, bytes); err != nil {
		panic(http.ErrAbortHandler)
	}
	return bytes
}

// A gRPC service of raw messages. `Each` returns each one, `Split` each of its bytes and `Join` all as one.
// `Fail` returns one as the error, and `Stall` returns one and never ends.
func echoCall(w http.ResponseWriter, r *http.Request) {
	if r.ProtoMajor != 2 || r.Header.Get("Te") != "trailers" {
		http.Error(w, "this is no gRPC call", http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/grpc")
	w.Header().Set("X-First", r.Header.Get("X-Given"))
	send := func(message []byte) {
		w.Write(append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...))
		http.NewResponseController(w).Flush()
	}
	method, joined := strings.TrimPrefix(r.URL.Path, "/test.Echo/"), []byte{}
	for prefix := make([]byte, 5); ; {
		if _, err := io.ReadFull(r.Body, prefix); err != nil {
			break
		}
		message := readExactly(r.Body, int(binary.BigEndian.Uint32(prefix[1:])))
		switch method {
		case "Each":
			send(message)
		case "Split":
			for _, each := range message {
				send([]byte{each})
			}
		case "Join":
			joined = append(joined, message...)
		case "Fail":
			w.Header().Set("Grpc-Status", "9")
			w.Header().Set("Grpc-Message", string(message))
			return
		case "Stall":
			send(message)
			<-r.Context().Done()
			log.Printf("cancelled %s", message)
		}
	}
	if method == "Join" {
		send(joined)
	}
	w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
	w.Header().Set(http.TrailerPrefix+"X-Last", r.Header.Get("X-Given"))
}
