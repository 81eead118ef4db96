namespace Fission.DotNet.Common;

/// <summary>The optional second parameter of <c>Execute</c>.</summary>
public interface ILogger
{
    void LogDebug(string message);
    void LogInformation(string message);
    void LogWarning(string message);
    void LogError(string message);
    void LogError(string message, Exception exception);
    void LogCritical(string message);
}
