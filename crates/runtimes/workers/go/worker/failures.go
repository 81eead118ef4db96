package worker

import (
	"fmt"
	"runtime"
	"strings"
)

const (
	maxFailureBytes = 16 << 10
	maxMessageBytes = 4 << 10
	maxStackDepth   = 64
	ownModule       = "hearth.invalid/worker"
)

// describePanic must be called while the stack unwinds. Its first line is like "panic: boom (main.go, line 3)".
func describePanic(value any, module string) string {
	message := fmt.Sprintf("panic: %v", value)
	if value == nil {
		message = "the handler called runtime.Goexit"
	}
	summary, details, hasDetails := strings.Cut(shorten(message, maxMessageBytes), "\n")
	if hasDetails {
		details = "\n" + details
	}
	var place string
	var stack strings.Builder
	for _, call := range callers() {
		// Builds replace a file's folder with its module's path.
		file, isUsers := strings.CutPrefix(call.File, module+"/")
		if isUsers && place == "" {
			place = fmt.Sprintf(" (%s, line %d)", file, call.Line)
		}
		fmt.Fprintf(&stack, "\n    at %s (%s:%d)", call.Function, file, call.Line)
	}
	return summary + place + details + stack.String()
}

// callers leaves out the worker and Go's runtime.
func callers() []runtime.Frame {
	counters := make([]uintptr, maxStackDepth)
	frames := runtime.CallersFrames(counters[:runtime.Callers(0, counters)])
	var calls []runtime.Frame
	for hasMore := true; hasMore; {
		var call runtime.Frame
		call, hasMore = frames.Next()
		if !strings.HasPrefix(call.Function, "runtime.") && !strings.HasPrefix(call.Function, ownModule) {
			calls = append(calls, call)
		}
	}
	return calls
}

func failureText(text string) []byte {
	return []byte(strings.ToValidUTF8(shorten(text, maxFailureBytes), "\uFFFD"))
}

func shorten(text string, maxBytes int) string {
	if len(text) > maxBytes {
		return text[:maxBytes] + "..."
	}
	return text
}
