// A Fission builder's command. It turns the file `main` to upper case, and appends $SUFFIX and the files
// that its arguments name.
//
// Under the names /builder and chmod, it is the rest of a builder's image.
package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"
)

func main() {
	switch os.Args[0] {
	case "/builder":
		serve(os.Args[1])
	case "chmod":
		openToAll(os.Args[3:])
	default:
		build()
	}
}

func build() {
	source, result := os.Getenv("SRC_PKG"), os.Getenv("DEPLOY_PKG")
	if directory, _ := os.Getwd(); directory != source {
		log.Fatalf("started in %s, and not in %s", directory, source)
	}
	fmt.Println("building with token", os.Getenv("TOKEN"))
	text := read("main")
	switch text {
	case "fail":
		log.Fatal("this source is faulty")
	case "hang":
		time.Sleep(time.Hour)
	}
	text = strings.ToUpper(text) + os.Getenv("SUFFIX")
	for _, path := range os.Args[1:] {
		text += read(path)
	}
	check(os.Mkdir(result, 0o755))
	check(os.WriteFile(filepath.Join(result, "main"), []byte(text), 0o644))
}

func read(path string) string {
	content, err := os.ReadFile(path)
	check(err)
	return string(content)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
