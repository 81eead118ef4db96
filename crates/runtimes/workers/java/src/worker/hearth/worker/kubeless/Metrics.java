package hearth.worker.kubeless;

import static java.nio.charset.StandardCharsets.UTF_8;

import hearth.worker.frames.Header;
import hearth.worker.frames.Reply;
import java.util.List;

/** Kubeless's three metrics, in Prometheus's text format. */
final class Metrics {
  private static final double[] BOUNDS = {
    0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10
  };

  private final long[] atMost = new long[BOUNDS.length];
  private long calls;
  private long failures;
  private double totalSeconds;

  synchronized void countCall(long nanoseconds) {
    double seconds = nanoseconds / 1e9;
    calls++;
    totalSeconds += seconds;
    for (int at = 0; at < BOUNDS.length; at++) {
      atMost[at] += seconds <= BOUNDS[at] ? 1 : 0;
    }
  }

  synchronized void countFailure() {
    failures++;
  }

  synchronized Reply reply() {
    StringBuilder buckets = new StringBuilder();
    for (int at = 0; at < BOUNDS.length; at++) {
      buckets.append(bucket(Double.toString(BOUNDS[at]), atMost[at]));
    }
    buckets.append(bucket("+Inf", calls));
    String text =
        """
        # HELP function_calls_total Calls to the function
        # TYPE function_calls_total counter
        function_calls_total %1$s
        # HELP function_failures_total Calls that failed
        # TYPE function_failures_total counter
        function_failures_total %2$s
        # HELP function_duration_seconds Time per call
        # TYPE function_duration_seconds histogram
        %3$sfunction_duration_seconds_count %1$s
        function_duration_seconds_sum %4$s
        """
            .formatted(calls, failures, buckets, totalSeconds);
    Header type = new Header("Content-Type", "text/plain; version=0.0.4; charset=utf-8");
    return Reply.of(200, List.of(type), text.getBytes(UTF_8));
  }

  private static String bucket(String bound, long count) {
    return "function_duration_seconds_bucket{le=\"" + bound + "\"} " + count + "\n";
  }
}
