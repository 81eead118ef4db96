package worker

import (
	"log"
	"net/http"
	"sort"
	"strings"
)

// encodeHead leaves out what cannot be a header, and keeps a value's line breaks from starting another.
func encodeHead(header http.Header) []byte {
	names := make([]string, 0, len(header))
	for name := range header {
		names = append(names, name)
	}
	sort.Strings(names)
	var head []byte
	for _, name := range names {
		switch {
		case name == "Trailer" || strings.HasPrefix(name, http.TrailerPrefix):
			log.Print("hearth: trailers are not sent")
		case name == "" || strings.IndexFunc(name, isOutsideToken) >= 0:
			log.Printf("hearth: the header %q is not sent, since that is not a valid name", name)
		default:
			for _, value := range header[name] {
				head = appendField(head, name, value)
			}
		}
	}
	return head
}

func appendField(head []byte, name, value string) []byte {
	if len(head) > 0 {
		head = append(head, '\n')
	}
	head = append(append(head, name...), '\n')
	for _, char := range []byte(strings.Trim(value, " \t\r\n")) {
		if char == '\r' || char == '\n' {
			char = ' '
		}
		head = append(head, char)
	}
	return head
}

func isOutsideToken(char rune) bool {
	return char <= ' ' || char > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, char)
}
