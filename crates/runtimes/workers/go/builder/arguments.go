package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// The flags of `go build` whose value may be the next word.
var flagsWithValue = []string{
	"asmflags", "buildmode", "compiler", "covermode", "coverpkg", "gccgoflags", "gcflags", "installsuffix",
	"ldflags", "mod", "modfile", "o", "overlay", "p", "pgo", "pkgdir", "tags", "toolexec",
}

type arguments struct {
	// Each is one word, such as -v or -tags=json.
	flags []string
	// One package's folder, or its files.
	targets []string
}

func parseArguments(words []string) (arguments, error) {
	var flags []string
	for len(words) > 0 && strings.HasPrefix(words[0], "-") {
		flag := "-" + strings.TrimLeft(words[0], "-")
		if words = words[1:]; slices.Contains(flagsWithValue, flag[1:]) {
			if len(words) == 0 {
				return arguments{}, fmt.Errorf("the flag %s needs a value", flag)
			}
			flag, words = flag+"="+words[0], words[1:]
		}
		switch name, _, _ := strings.Cut(flag, "="); name {
		case "-C":
			return arguments{}, fmt.Errorf("%s is not supported; name the package's folder, as in `build ./cmd/hello`", name)
		case "-buildmode", "-i":
			// Scripts for old builders pass -i, which Go no longer has.
		default:
			flags = append(flags, flag)
		}
	}
	if !slices.ContainsFunc(flags, hasName("o")) {
		return arguments{}, fmt.Errorf("name the result, as in `go build -buildmode=plugin -o $DEPLOY_PKG`")
	}
	return arguments{flags: flags, targets: words}, nil
}

func (a arguments) folder() string {
	if namesFiles(a.targets) {
		return filepath.Dir(a.targets[0])
	}
	return a.targets[0]
}

func namesFiles(targets []string) bool {
	return strings.HasSuffix(targets[0], ".go")
}

func hasName(name string) func(flag string) bool {
	return func(flag string) bool { return strings.HasPrefix(flag, "-"+name+"=") }
}

// extendFlag adds words to the value that a flag has, since only the last flag of a name counts.
func extendFlag(flags []string, name, words string) []string {
	extended := "-" + name + "="
	for _, flag := range flags {
		if hasName(name)(flag) {
			extended = flag + " "
		}
	}
	extended += words
	if name == "tags" {
		// Either spaces or commas may separate them, but not both.
		extended = strings.Join(strings.Fields(extended), ",")
	}
	return append(slices.Clone(flags), extended)
}

// extendedDefaults returns the flags in GOFLAGS that extendFlag would otherwise overrule.
func extendedDefaults(goFlags string) (flags []string) {
	for goFlags != "" {
		end := " "
		if goFlags[0] == '"' || goFlags[0] == '\'' {
			end, goFlags = goFlags[:1], goFlags[1:]
		}
		var flag string
		flag, goFlags, _ = strings.Cut(goFlags, end)
		if flag = "-" + strings.TrimLeft(flag, "-"); hasName("tags")(flag) || hasName("ldflags")(flag) {
			flags = append(flags, flag)
		}
	}
	return flags
}
