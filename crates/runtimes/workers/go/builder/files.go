package main

import (
	"io/fs"
	"os"
	"path/filepath"
)

var byteOrderMark = []byte("\uFEFF")

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func realPath(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

func isWithin(path, folder string) bool {
	relative, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(relative)
}

// findUpwards returns the nearest folder from start to top that holds name, or "".
func findUpwards(name, start, top string) string {
	for folder := start; ; folder = filepath.Dir(folder) {
		if exists(filepath.Join(folder, name)) {
			return folder
		}
		if folder == top {
			return ""
		}
	}
}

// writeFile replaces a file, even one that is read-only.
func writeFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o644)
}

func copyTree(from, to string) error {
	return fs.WalkDir(os.DirFS(from), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(from, path))
		if err != nil {
			return err
		}
		return writeFile(filepath.Join(to, path), content)
	})
}
