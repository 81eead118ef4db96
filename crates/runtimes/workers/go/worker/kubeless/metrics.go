package kubeless

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"
)

// Prometheus's default buckets, in seconds.
var bounds = [...]float64{0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, math.Inf(1)}

// A caller can make up methods, and each would be a series. The last stands for all of those.
var methods = [...]string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OTHER"}

type series struct {
	calls, failures int
	seconds         float64
	// How many calls have ended within each bound.
	buckets [len(bounds)]int
}

// metrics are the counts that Kubeless's server keeps. Prometheus's client would have to be fetched for every build.
type metrics struct {
	mutex    sync.Mutex
	byMethod [len(methods)]series
}

// begin counts a call, and returns what to call at its end.
func (m *metrics) begin(method string) func(hasFailed bool) {
	at := slices.Index(methods[:], method)
	if at < 0 {
		at = len(methods) - 1
	}
	counts, started := &m.byMethod[at], time.Now()
	m.mutex.Lock()
	defer m.mutex.Unlock()
	counts.calls++
	return func(hasFailed bool) {
		m.mutex.Lock()
		defer m.mutex.Unlock()
		counts.observe(time.Since(started).Seconds(), hasFailed)
	}
}

func (s *series) observe(seconds float64, hasFailed bool) {
	s.seconds += seconds
	if hasFailed {
		s.failures++
	}
	for at, bound := range bounds {
		if seconds <= bound {
			s.buckets[at]++
		}
	}
}

// render writes Prometheus's text format.
func (m *metrics) render() string {
	calls := heading("function_calls_total", "counter", "Calls of the function")
	failures := heading("function_failures_total", "counter", "Calls that failed")
	durations := heading("function_duration_seconds", "histogram", "How long calls took")
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for at, counts := range m.byMethod {
		if counts.calls == 0 {
			continue
		}
		label := fmt.Sprintf("method=%q", methods[at])
		fmt.Fprintf(calls, "function_calls_total{%s} %d\n", label, counts.calls)
		fmt.Fprintf(failures, "function_failures_total{%s} %d\n", label, counts.failures)
		for at, bound := range bounds {
			fmt.Fprintf(durations, "function_duration_seconds_bucket{%s,le=\"%g\"} %d\n", label, bound, counts.buckets[at])
		}
		fmt.Fprintf(durations, "function_duration_seconds_sum{%s} %g\n", label, counts.seconds)
		fmt.Fprintf(durations, "function_duration_seconds_count{%s} %d\n", label, counts.buckets[len(bounds)-1])
	}
	return calls.String() + failures.String() + durations.String()
}

func heading(name, kind, help string) *strings.Builder {
	var text strings.Builder
	fmt.Fprintf(&text, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, kind)
	return &text
}
