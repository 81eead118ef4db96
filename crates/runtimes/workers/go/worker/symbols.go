package worker

import (
	"fmt"
	"reflect"
	"sort"
	"strings"
)

// Symbols is what a package exports, as a plugin would offer it: each function, and a pointer to each variable.
type Symbols map[string]any

// Signature describes the handlers of one convention.
type Signature[Handler any] struct {
	// Expected completes the sentence "a handler is".
	Expected string
	// Adapt reports false for a value that is no handler.
	Adapt func(value any) (Handler, bool)
}

// Find returns the handler of that name. Its error lists those that there are.
func (s Signature[Handler]) Find(symbols Symbols, name string) (handler Handler, err error) {
	symbol, exists := symbols[name]
	if !exists {
		return handler, fmt.Errorf("the package exports no handler named %q; %s", name, s.advice(symbols))
	}
	if handler, ok := s.adapt(symbol); ok {
		return handler, nil
	}
	value := valueOf(symbol)
	if isNil(value) {
		return handler, fmt.Errorf("%s is nil: set it in its declaration or in init, since main is not run", name)
	}
	return handler, fmt.Errorf("%s is no handler, as its type is %s; %s", name, value.Type(), s.advice(symbols))
}

// Candidates returns the names of all handlers, in order.
func (s Signature[Handler]) Candidates(symbols Symbols) []string {
	var names []string
	for name, symbol := range symbols {
		if _, ok := s.adapt(symbol); ok {
			names = append(names, name)
		}
	}
	sort.Strings(names)
	return names
}

func (s Signature[Handler]) advice(symbols Symbols) string {
	if names := s.Candidates(symbols); len(names) > 0 {
		return "its handlers are " + strings.Join(names, ", ")
	}
	return "it has none: a handler is " + s.Expected
}

func (s Signature[Handler]) adapt(symbol any) (handler Handler, ok bool) {
	value := valueOf(symbol)
	if isNil(value) {
		return handler, false
	}
	// A variable may have its methods only by its address.
	if handler, ok = s.Adapt(symbol); ok {
		return handler, true
	}
	return s.Adapt(value.Interface())
}

func valueOf(symbol any) reflect.Value {
	return reflect.Indirect(reflect.ValueOf(symbol))
}

func isNil(value reflect.Value) bool {
	kind := value.Kind()
	return (kind == reflect.Func || kind == reflect.Interface || kind == reflect.Pointer) && value.IsNil()
}
