using System.Diagnostics;
using System.Reflection;
using System.Runtime.Loader;

namespace Hearth.Worker;

/// <summary>A function cannot be loaded, for a reason that the message gives in full.</summary>
internal sealed class LoadException(string message) : Exception(message);

internal static class Failures
{
    /// <summary>The error and the user's file and line on the first line, then the stack.</summary>
    public static string Describe(Exception error)
    {
        while (error is TargetInvocationException or TypeInitializationException && error.InnerException is { } cause)
        {
            error = cause;
        }
        if (error is LoadException)
        {
            return error.Message;
        }
        var summary = $"{error.GetType()}: {error.Message.Split('\n')[0]}{Place(error)}";
        var stack = error.ToString().Split('\n')
            .Where(line => !line.StartsWith("   at Hearth.Worker.", StringComparison.Ordinal));
        return string.Join('\n', stack.Prepend(summary));
    }

    private static string Place(Exception error)
    {
        var frame = new StackTrace(error, fNeedFileInfo: true).GetFrames().FirstOrDefault(IsInUsersFile);
        if (frame?.GetFileName() is not { } file)
        {
            return "";
        }
        // A build maps the source's folder to "./".
        return $" ({(file.StartsWith("./", StringComparison.Ordinal) ? file[2..] : file)}:{frame.GetFileLineNumber()})";
    }

    private static bool IsInUsersFile(StackFrame frame) =>
        frame.GetFileName() is not null
        && frame.GetMethod() is { } method
        && AssemblyLoadContext.GetLoadContext(method.Module.Assembly) is FunctionContext;
}
