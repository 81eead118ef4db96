package main

import (
	"crypto/rand"
	"encoding/json"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// serve speaks Fission's builder protocol, as the /builder of a builder's image does.
func serve(volume string) {
	check(http.ListenAndServe(":8001", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var order struct{ SrcPkgFilename, Command string }
		check(json.NewDecoder(r.Body).Decode(&order))
		source, name := filepath.Join(volume, order.SrcPkgFilename), order.SrcPkgFilename+"-"+rand.Text()[:6]
		words := strings.Split(order.Command, " ")
		command := exec.Command(words[0], words[1:]...)
		command.Dir = source
		command.Env = append(os.Environ(), "SRC_PKG="+source, "DEPLOY_PKG="+filepath.Join(volume, name))
		output, err := command.CombinedOutput()
		if err != nil {
			output = append(output, err.Error()...)
			w.WriteHeader(http.StatusInternalServerError)
		}
		json.NewEncoder(w).Encode(map[string]string{"artifactFilename": name, "buildLogs": string(output)})
	})))
}

// openToAll stands in for `chmod -R a+rwX`, which real builders' images have.
func openToAll(tops []string) {
	for _, top := range tops {
		check(filepath.Walk(top, func(path string, about fs.FileInfo, err error) error {
			check(err)
			if about.IsDir() {
				return os.Chmod(path, 0o777)
			}
			return os.Chmod(path, about.Mode()|0o666)
		}))
	}
}
