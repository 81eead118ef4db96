// Builder does the work of `go build -buildmode=plugin`, whose arguments it takes, without a plugin: it gives the
// package a main function that starts hearth's worker, and links one static executable.
//
// It changes the source in place, which is the build's own copy.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const kubeless = "kubeless"

func main() {
	err := build(os.Args[1:], os.Getenv("HEARTH_CONVENTION"))
	if err == nil {
		return
	}
	// The go command has said why it failed.
	if exit := new(exec.ExitError); !errors.As(err, &exit) {
		note("%v", err)
	}
	os.Exit(1)
}

func build(words []string, convention string) error {
	args, err := parseArguments(append(extendedDefaults(os.Getenv("GOFLAGS")), words...))
	if err != nil {
		return err
	}
	if len(args.targets) == 0 {
		args.targets = []string{defaultTarget(convention)}
	}
	project, err := prepareProject(args.folder(), convention)
	if err != nil {
		return err
	}
	// With these tags the standard library is the same with and without cgo, and so is in the cache.
	flags := extendFlag(append(project.moduleFlags(), args.flags...), "tags", "netgo osusergo")
	function, err := listPackage(flags, args.targets, project.path)
	if err != nil {
		return err
	}
	targets, err := addMain(function, args.targets, project, convention)
	if err != nil {
		return err
	}
	return link(flags, targets, function.cgoPackages)
}

// defaultTarget is the top of the source, or the folder that a Kubeless handler names.
func defaultTarget(convention string) string {
	folder := filepath.Dir(os.Getenv("MOD_NAME"))
	if convention != kubeless || !filepath.IsLocal(folder) {
		return "."
	}
	// A build starts inside a folder that holds all of the source, which the handler may name too.
	if _, inside, _ := strings.Cut(folder, "/"); !exists(folder) && exists("./"+inside) {
		folder = inside
	}
	return "./" + folder
}

func link(flags, targets, cgoPackages []string) error {
	cgo, linking := "0", "-s"
	if len(cgoPackages) > 0 {
		note("linking with the C library, for %s; CGO_ENABLED=0 forbids that", strings.Join(cgoPackages, ", "))
		// The image that runs the function may have another C library, or none.
		cgo, linking = "1", "-s -linkmode=external -extldflags=-static"
	}
	flags = extendFlag(flags, "ldflags", linking)
	if err := os.Setenv("CGO_ENABLED", cgo); err != nil {
		return err
	}
	return runGo(append(append(append([]string{"build"}, flags...), "-buildmode=exe"), targets...)...)
}

func note(format string, values ...any) {
	fmt.Fprintf(os.Stderr, "hearth: "+format+"\n", values...)
}
