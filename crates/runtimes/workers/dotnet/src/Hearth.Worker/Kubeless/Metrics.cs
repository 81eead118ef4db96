using System.Globalization;
using System.Text;
using Kubeless.Functions;

namespace Hearth.Worker;

/// <summary>The counts that Kubeless's server keeps for /metrics.</summary>
internal sealed class Metrics(Context function)
{
    private const string Calls = "kubeless_calls_total";
    private const string Duration = "kubeless_function_duration_seconds";

    /// <summary>The default buckets of prometheus-net, in seconds.</summary>
    private static readonly double[] Bounds =
        [0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10, double.PositiveInfinity];

    private readonly object _lock = new();
    private readonly Dictionary<int, long> _callsByStatus = [];
    private readonly long[] _callsWithinBound = new long[Bounds.Length];
    private double _seconds;

    public void Record(int status, double seconds)
    {
        lock (_lock)
        {
            _callsByStatus[status] = _callsByStatus.GetValueOrDefault(status) + 1;
            _seconds += seconds;
            for (var at = Bounds.Length - 1; at >= 0 && seconds <= Bounds[at]; at--)
            {
                _callsWithinBound[at]++;
            }
        }
    }

    /// <summary>In Prometheus's text format.</summary>
    public string Render()
    {
        var labels = $"handler={Quote(function.ModuleName)},function={Quote(function.FunctionName)},"
            + $"runtime={Quote(function.Runtime)}";
        var text = new StringBuilder();
        void Line(FormattableString line) => text.Append(FormattableString.Invariant(line)).Append('\n');

        lock (_lock)
        {
            Line($"# HELP {Calls} Calls of the function\n# TYPE {Calls} counter");
            foreach (var (status, count) in _callsByStatus)
            {
                Line($"{Calls}{{status=\"{status}\",{labels}}} {count}");
            }
            Line($"# HELP {Duration} How long calls took\n# TYPE {Duration} histogram");
            foreach (var (bound, count) in Bounds.Zip(_callsWithinBound))
            {
                var limit = double.IsInfinity(bound) ? "+Inf" : bound.ToString(CultureInfo.InvariantCulture);
                Line($"{Duration}_bucket{{{labels},le=\"{limit}\"}} {count}");
            }
            Line($"{Duration}_sum{{{labels}}} {_seconds}");
            Line($"{Duration}_count{{{labels}}} {_callsWithinBound[^1]}");
        }
        return text.ToString();
    }

    private static string Quote(string? value) =>
        $"\"{value?.Replace("\\", "\\\\").Replace("\"", "\\\"").Replace("\n", "\\n")}\"";
}
