package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

func goCommand(arguments []string) *exec.Cmd {
	command := exec.Command(os.Getenv("HEARTH_GO"), arguments...)
	command.Stderr = os.Stderr
	return command
}

func runGo(arguments ...string) error {
	command := goCommand(arguments)
	command.Stdout = os.Stdout
	return command.Run()
}

// askGo runs a command that prints JSON values.
func askGo[Answer any](arguments ...string) ([]Answer, error) {
	output, err := goCommand(arguments).Output()
	if err != nil {
		return nil, err
	}
	var answers []Answer
	for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
		var answer Answer
		if err := decoder.Decode(&answer); err != nil {
			return nil, fmt.Errorf("cannot read what `go %s` printed: %w", arguments[0], err)
		}
		answers = append(answers, answer)
	}
	if len(answers) == 0 {
		return nil, fmt.Errorf("`go %s` found nothing", arguments[0])
	}
	return answers, nil
}

// version is 1.minor.patch.
type version struct{ minor, patch int }

// parseVersion takes "1.21", "1.22rc1" or "go1.23.4". What is missing counts as 0.
func parseVersion(text string) (v version) {
	_, text, _ = strings.Cut(text, "1.")
	_, _ = fmt.Sscanf(text, "%d.%d", &v.minor, &v.patch)
	return v
}

func (v version) isAfter(other version) bool {
	return v.minor > other.minor || v.minor == other.minor && v.patch > other.patch
}

func (v version) String() string {
	return fmt.Sprintf("1.%d.%d", v.minor, v.patch)
}

// toolchainVersion is that of the toolchain which GOTOOLCHAIN picks for the source.
func toolchainVersion() (version, error) {
	output, err := goCommand([]string{"env", "GOVERSION"}).Output()
	return parseVersion(string(output)), err
}

// goPackage is what `go list` says of a package.
type goPackage struct {
	Name, Dir, ImportPath string
	GoFiles, CgoFiles     []string
	Standard, DepOnly     bool
	Error                 *struct{ Pos, Err string }

	// Those outside the standard library that use C, among it and its dependencies.
	cgoPackages []string
}

// listPackage also fetches the modules that the package needs.
func listPackage(flags, targets []string, module string) (goPackage, error) {
	arguments := []string{"list", "-e", "-deps", "-json=Name,Dir,ImportPath,GoFiles,CgoFiles,Standard,DepOnly,Error"}
	arguments = append(arguments, slices.DeleteFunc(slices.Clone(flags), hasName("o"))...)
	packages, err := askGo[goPackage](append(append(arguments, "-buildmode=default"), targets...)...)
	if err != nil {
		return goPackage{}, err
	}
	var named []goPackage
	var cgoPackages []string
	for _, listed := range packages {
		if listed.isMissingFrom(module) {
			return goPackage{}, fmt.Errorf("%s: %s\nthe source has no package in %s/; correct the import, or add that folder",
				listed.Error.Pos, listed.Error.Err, strings.TrimPrefix(listed.ImportPath, module+"/"))
		}
		if !listed.DepOnly {
			named = append(named, listed)
		}
		if !listed.Standard && len(listed.CgoFiles) > 0 {
			cgoPackages = append(cgoPackages, listed.ImportPath)
		}
	}
	if len(named) != 1 {
		return goPackage{}, fmt.Errorf("%s names %d packages, and a function is one", strings.Join(targets, " "), len(named))
	}
	function := named[0]
	function.cgoPackages = cgoPackages
	return function, function.problem()
}

func (p goPackage) files() []string {
	return append(slices.Clone(p.GoFiles), p.CgoFiles...)
}

// isMissingFrom spots a mistyped import, which the go command would report as a failed download.
func (p goPackage) isMissingFrom(module string) bool {
	return p.DepOnly && p.Error != nil && p.Dir == "" && strings.HasPrefix(p.ImportPath, module+"/")
}

// problem leaves to the compiler what that can explain.
func (p goPackage) problem() error {
	switch {
	case p.Error == nil || p.Name != "" && len(p.files()) > 0:
		return nil
	case p.Error.Pos != "":
		return fmt.Errorf("%s: %s", p.Error.Pos, p.Error.Err)
	case strings.HasPrefix(p.Error.Err, "no Go files"):
		return fmt.Errorf("%s; put the handlers there, or name their folder in the Package's buildcmd, as in `build ./cmd/hello`", p.Error.Err)
	}
	return errors.New(p.Error.Err)
}
