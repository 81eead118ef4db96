using Fission.DotNet.Common;
using Microsoft.AspNetCore.Http;

namespace Hearth.Worker;

internal static class Contexts
{
    private const string ParameterPrefix = "X-Fission-Params-";

    public static FissionContext For(HttpRequest request)
    {
        var arguments = new Dictionary<string, object>();
        foreach (var (name, values) in request.Query)
        {
            // Fission's manual casts these to string, which its own StringValues would not allow.
            arguments[name] = values.Count == 1 ? values.ToString() : (object)values;
        }
        var headers = new Dictionary<string, string>(StringComparer.OrdinalIgnoreCase);
        var parameters = new Dictionary<string, string>(StringComparer.OrdinalIgnoreCase);
        foreach (var (name, values) in request.Headers)
        {
            headers[name] = values.ToString();
            if (name.StartsWith(ParameterPrefix, StringComparison.Ordinal))
            {
                parameters[name[ParameterPrefix.Length..]] = values.ToString();
            }
        }
        // Functions route by Url, and expect it to lack the trigger's prefix.
        headers["X-Fission-Full-Url"] = request.Path.Value ?? "/";
        return headers.ContainsKey("Topic")
            ? new FissionMqContext(request.Body, arguments, headers, parameters)
            : new FissionHttpContext(request.Body, request.Method, arguments, headers, parameters);
    }
}
