// Functions compiled against Kubeless's own library bind to these members, so their names and types are fixed.
// That library does not mark what may be null.
#nullable disable

using System.Reflection;

[assembly: AssemblyVersion("0.1.1.0")]

namespace Kubeless.Functions;

/// <summary>A handler's first argument: one call.</summary>
public class Event(
    object data,
    string eventId,
    string eventType,
    string eventTime,
    string eventNamespace,
    Extensions extensions)
{
    public Event() : this(null, null, null, null, null, null) { }

    public Event(object data) : this(data, "", "", "", "", null) { }

    public object Data => data;
    public string EventId => eventId;
    public string EventType => eventType;
    public string EventTime => eventTime;
    public string EventNamespace => eventNamespace;
    public Extensions Extensions => extensions;
}

public class Extensions(object httpRequest)
{
    /// <summary>A <c>Microsoft.AspNetCore.Http.HttpRequest</c>.</summary>
    public object HttpRequest { get; } = httpRequest ?? throw new ArgumentNullException(nameof(httpRequest));
}

/// <summary>A handler's second argument: the function's settings.</summary>
public class Context(
    string moduleName,
    string functionName,
    string functionPort,
    string timeout,
    string runtime,
    string memoryLimit)
{
    public Context() : this(null, null, null, null, null, null) { }

    public string ModuleName => moduleName;
    public string FunctionName => functionName;
    public string FunctionPort => functionPort;
    public string Timeout => timeout;
    public string Runtime => runtime;
    public string MemoryLimit => memoryLimit;
}
