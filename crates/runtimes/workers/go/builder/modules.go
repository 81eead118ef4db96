package main

import (
	"bytes"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
)

const (
	workerModule = "hearth.invalid/worker"
	vendorList   = "modules.txt"
	ownVersion   = "v0.0.0"
	// The go line of our modules.
	ownLanguage = "1.20"
)

// ownModule is one that comes with hearth, and so is never fetched.
type ownModule struct {
	path string
	// In the worker's source.
	folder   string
	packages []string
}

func ownModules(convention string) []ownModule {
	modules := []ownModule{{workerModule, "worker", []string{".", "descriptors", convention}}}
	if convention == kubeless {
		modules = append(modules, ownModule{"github.com/kubeless/kubeless", "kubeless", []string{"pkg/functions"}})
	}
	return modules
}

// replacement is relative, since the list of vendored modules cannot hold a path with spaces.
func (m ownModule) replacement() string {
	return "./.hearth/" + m.folder
}

// supply makes the project depend on the modules, in place of any version of them that it had.
func (p project) supply(modules []ownModule) error {
	edits := []string{"mod", "edit", "-module=" + p.path}
	for _, module := range modules {
		edits = append(edits, "-require="+module.path+"@"+ownVersion, "-replace="+module.path+"="+module.replacement())
		if err := module.copyTo(filepath.Join(p.folder, module.replacement())); err != nil {
			return err
		}
		if p.vendor != "" {
			if err := p.addToVendor(module); err != nil {
				return err
			}
		}
	}
	return runGo(append(edits, p.goMod())...)
}

func (m ownModule) copyTo(folder string) error {
	if err := os.RemoveAll(folder); err != nil {
		return err
	}
	return copyTree(filepath.Join(os.Getenv("HEARTH_SOURCE"), m.folder), folder)
}

// addToVendor does for one module what `go mod vendor` would, which needs the network for the others.
func (p project) addToVendor(module ownModule) error {
	if err := module.copyTo(filepath.Join(p.vendor, module.path)); err != nil {
		return err
	}
	// The list's paths start from the folder that holds vendor/.
	replacement, err := filepath.Rel(filepath.Dir(p.vendor), filepath.Join(p.folder, module.replacement()))
	if err != nil {
		return err
	}
	listPath := filepath.Join(p.vendor, vendorList)
	list, err := os.ReadFile(listPath)
	if err != nil {
		return err
	}
	others := withoutModule(string(bytes.TrimPrefix(list, byteOrderMark)), module.path)
	return writeFile(listPath, []byte(others+module.vendorEntry("./"+replacement)))
}

func (m ownModule) vendorEntry(replacement string) string {
	entry := fmt.Sprintf("# %s %s => %s\n## explicit; go %s\n", m.path, ownVersion, replacement, ownLanguage)
	for _, name := range m.packages {
		entry += path.Join(m.path, name) + "\n"
	}
	return entry + fmt.Sprintf("# %s => %s\n", m.path, replacement)
}

func withoutModule(list, modulePath string) string {
	var kept strings.Builder
	isInEntry := false
	for _, line := range strings.Split(list, "\n") {
		words := strings.Fields(line)
		if len(words) >= 2 && words[0] == "#" {
			isInEntry = words[1] == modulePath
		}
		if !isInEntry && len(words) > 0 {
			kept.WriteString(strings.TrimSpace(line) + "\n")
		}
	}
	return kept.String()
}
