package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"strconv"
)

const blockBytes = 1 << 16

// Answers a POST with its body's length and checksum, and a GET with numbered blocks.
func stream(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodPost {
		checksum := crc32.NewIEEE()
		length, _ := io.Copy(checksum, r.Body)
		fmt.Fprintf(w, "%d %d", length, checksum.Sum32())
		return
	}
	blocks, _ := strconv.ParseUint(r.FormValue("blocks"), 10, 64)
	for number := uint64(0); number < blocks; number++ {
		if _, err := w.Write(bytes.Repeat(binary.BigEndian.AppendUint64(nil, number), blockBytes/8)); err != nil {
			return
		}
	}
}
