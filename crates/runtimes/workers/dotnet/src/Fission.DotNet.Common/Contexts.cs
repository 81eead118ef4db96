// Functions compiled against Fission's own library bind to these members, so their names and types are fixed.

using System.Globalization;
using System.Reflection;
using System.Text;
using System.Text.Json;

[assembly: AssemblyVersion("1.1.0.0")]

namespace Fission.DotNet.Common;

/// <summary>What every call has, whatever triggered it.</summary>
public class FissionContext(
    Stream body,
    Dictionary<string, object> arguments,
    Dictionary<string, string> headers,
    Dictionary<string, string> parameters)
{
    protected Stream _content = body ?? throw new ArgumentNullException(nameof(body));
    protected Dictionary<string, object> _arguments = arguments ?? throw new ArgumentNullException(nameof(arguments));
    protected Dictionary<string, string> _headers = headers ?? throw new ArgumentNullException(nameof(headers));
    protected Dictionary<string, string> _parameters = parameters ?? throw new ArgumentNullException(nameof(parameters));

    /// <summary>The query.</summary>
    public Dictionary<string, object> Arguments => _arguments;

    /// <summary>The route's path parameters.</summary>
    public Dictionary<string, string> Parameters => _parameters;

    public Stream Content => _content;

    // Fission's library does not mark what may be null, and a project may treat such warnings as errors.
#nullable disable
    public string TraceID => GetHeaderValue("traceparent") ?? Guid.NewGuid().ToString();
    public string FunctionName => GetHeaderValue("X-Fission-Function-Name");
    public string Namespace => GetHeaderValue("X-Fission-Function-Namespace");
    public string ResourceVersion => GetHeaderValue("X-Fission-Function-Resourceversion");
    public string UID => GetHeaderValue("X-Fission-Function-Uid");
    public string Trigger => GetHeaderValue("Source-Name");
    public string ContentType => GetHeaderValue("Content-Type");
    public int ContentLength => NumberIn("Content-Length");

    public async Task<string> ContentAsString()
    {
        _content.Position = 0;
        using var reader = new StreamReader(_content, Encoding.UTF8, leaveOpen: true);
        return await reader.ReadToEndAsync();
    }

    public async Task<T> ContentAs<T>(JsonSerializerOptions options = null) =>
        JsonSerializer.Deserialize<T>(await ContentAsString(), options);

    protected string GetHeaderValue(string key, string defaultValue = null) =>
        _headers.TryGetValue(key, out var value) ? value : defaultValue;

    private protected int NumberIn(string header) => int.Parse(GetHeaderValue(header, "0"), CultureInfo.InvariantCulture);
}

/// <summary>A call that came by HTTP.</summary>
public class FissionHttpContext(
    Stream body,
    string method,
    Dictionary<string, object> arguments,
    Dictionary<string, string> headers,
    Dictionary<string, string> parameters) : FissionContext(body, arguments, headers, parameters)
{
    public string Method => method;
    public Dictionary<string, string> Headers => _headers;

    /// <summary>The path, without the query.</summary>
    public string Url => GetHeaderValue("X-Fission-Full-Url", "/").Split('?')[0];

    public string Host => GetHeaderValue("X-Forwarded-Host");
    public int Port => NumberIn("X-Forwarded-Port");
    public string UserAgent => GetHeaderValue("User-Agent");
}

/// <summary>A call that a message queue made.</summary>
public class FissionMqContext(
    Stream body,
    Dictionary<string, object> arguments,
    Dictionary<string, string> headers,
    Dictionary<string, string> parameters) : FissionContext(body, arguments, headers, parameters)
{
    public string Topic => GetHeaderValue("Topic");
    public string ErrorTopic => GetHeaderValue("Errortopic");
    public string ResponseTopic => GetHeaderValue("Resptopic");
}
