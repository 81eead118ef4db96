using Fission.DotNet.Common;

namespace Hearth.Worker;

/// <summary>Writes to the function's log, with the names that ASP.NET gives the levels.</summary>
internal sealed class ConsoleLogger : ILogger
{
    public void LogDebug(string message) => Console.WriteLine($"dbug: {message}");

    public void LogInformation(string message) => Console.WriteLine($"info: {message}");

    public void LogWarning(string message) => Console.WriteLine($"warn: {message}");

    public void LogError(string message) => Console.WriteLine($"fail: {message}");

    public void LogError(string message, Exception exception) => LogError($"{message}\n{exception}");

    public void LogCritical(string message) => Console.WriteLine($"crit: {message}");
}
