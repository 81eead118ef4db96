package main

import (
	"bytes"
	"errors"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// project is the module that holds the function.
type project struct {
	folder    string
	path      string
	toolchain version
	// The folder of go.work, if there is one.
	workspace string
	// Empty unless the dependencies are there.
	vendor string
	// Whether go.mod says which version's GODEBUG settings it wants.
	choosesDefaults bool
}

// manifest is go.mod or go.work.
type manifest struct {
	Module  struct{ Path string }
	Go      string
	Godebug []setting
}

type setting struct{ Key string }

// prepareProject makes the source around a package into a module that this toolchain builds, with ours in it.
func prepareProject(packageFolder, convention string) (project, error) {
	p, err := locateProject(packageFolder)
	if err != nil {
		return p, err
	}
	if err := p.repairManifests(convention); err != nil {
		return p, err
	}
	if p.toolchain, err = toolchainVersion(); err != nil {
		return p, err
	}
	if p.workspace != "" {
		if _, err := p.readWithinReach("work", filepath.Join(p.workspace, "go.work")); err != nil {
			return p, err
		}
	}
	module, err := p.readWithinReach("mod", p.goMod())
	if err != nil {
		return p, err
	}
	p.path = module.Module.Path
	p.choosesDefaults = slices.Contains(module.Godebug, setting{Key: "default"})
	// Kubeless's server knew the module by this name, whatever go.mod said.
	if p.path == "" || convention == kubeless && importsBelow(p.folder, kubeless) {
		p.path = defaultModulePath(convention)
	}
	p.vendor = p.findVendor()
	return p, p.supply(ownModules(convention))
}

// locateProject looks no higher than the source, which may itself lie in some other module.
func locateProject(packageFolder string) (project, error) {
	here, err := realPath(".")
	if err != nil {
		return project{}, err
	}
	top, err := realPath(os.Getenv("SRC_PKG"))
	if err != nil || !isWithin(here, top) {
		top = here
	}
	start, err := realPath(packageFolder)
	if err != nil || !isWithin(start, top) {
		start = here
	}
	p := project{folder: findUpwards("go.mod", start, top), workspace: findUpwards("go.work", start, top)}
	if p.folder == "" {
		p.folder = here
	}
	if p.workspace == "" || os.Getenv("GOWORK") == "off" {
		p.workspace = ""
		return p, os.Setenv("GOWORK", "off")
	}
	return p, nil
}

func (p project) goMod() string {
	return filepath.Join(p.folder, "go.mod")
}

// repairManifests removes the byte order marks that the go command rejects, and makes up a go.mod if need be.
func (p project) repairManifests(convention string) error {
	paths := []string{p.goMod(), filepath.Join(p.folder, "go.sum")}
	if p.workspace != "" {
		paths = append(paths, filepath.Join(p.workspace, "go.work"))
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		repaired := bytes.TrimPrefix(text, byteOrderMark)
		if path == p.goMod() && len(bytes.TrimSpace(repaired)) == 0 {
			if repaired, err = newGoMod(convention); err != nil {
				return err
			}
		}
		if !bytes.Equal(repaired, text) {
			if err := writeFile(path, repaired); err != nil {
				return err
			}
		}
	}
	return nil
}

func newGoMod(convention string) ([]byte, error) {
	toolchain, err := toolchainVersion()
	return []byte("module " + defaultModulePath(convention) + "\n\ngo " + toolchain.String() + "\n"), err
}

func defaultModulePath(convention string) string {
	if convention == kubeless {
		return kubeless
	}
	return "function"
}

// readWithinReach reads a manifest, and lowers its go line to the toolchain's version if it is above that.
func (p project) readWithinReach(kind, path string) (manifest, error) {
	answers, err := askGo[manifest](kind, "edit", "-json", path)
	if err != nil {
		return manifest{}, err
	}
	if wanted := answers[0].Go; parseVersion(wanted).isAfter(p.toolchain) {
		note("go.%s asks for Go %s, and is built with %s; with GOTOOLCHAIN=auto the build fetches its own", kind, wanted, p.toolchain)
		err = runGo(kind, "edit", "-go="+p.toolchain.String(), path)
	}
	return answers[0], err
}

func (p project) findVendor() string {
	vendor := filepath.Join(p.folder, "vendor")
	if p.workspace != "" {
		vendor = filepath.Join(p.workspace, "vendor")
	}
	if exists(filepath.Join(vendor, vendorList)) {
		return vendor
	}
	if exists(vendor) {
		note("vendor/ is not used, since it has no %s; make it with `go mod vendor`", vendorList)
	}
	return ""
}

// moduleFlags choose where dependencies come from, unless the user has.
func (p project) moduleFlags() []string {
	switch {
	case strings.Contains(os.Getenv("GOFLAGS"), "-mod="):
		return nil
	case p.vendor != "":
		return []string{"-mod=vendor"}
	case p.workspace != "":
		return nil
	}
	// What go.mod and go.sum lack is added. What they have is kept, and checked.
	return []string{"-mod=mod"}
}

// importsBelow reports whether the source imports a package whose path starts with the module's.
func importsBelow(folder, module string) (found bool) {
	// What cannot be read here cannot be compiled either, and the compiler says so.
	_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() && entry.Name() == "vendor" {
			return fs.SkipDir
		}
		if !strings.HasSuffix(path, ".go") {
			return nil
		}
		if file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly); err == nil {
			for _, spec := range file.Imports {
				found = found || strings.HasPrefix(spec.Path.Value[1:], module+"/")
			}
		}
		return nil
	})
	return found
}
