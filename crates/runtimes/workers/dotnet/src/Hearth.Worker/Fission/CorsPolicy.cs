using Fission.DotNet.Common;
using Microsoft.AspNetCore.Http;

namespace Hearth.Worker;

/// <summary>What a function's <c>SetCorsPolicy</c> has allowed.</summary>
internal sealed class CorsPolicy : ICorsPolicy
{
    private const string Any = "*";

    private readonly List<string> _origins = [];
    private readonly List<string> _methods = [];
    private readonly List<string> _headers = [];
    private bool _allowsCredentials;

    public void WithOrigin(string[] origin) => _origins.AddRange(origin);

    public void WithMethod(string[] method) => _methods.AddRange(method);

    public void WithHeader(string[] header) => _headers.AddRange(header);

    public void AllowAnyOrigin() => _origins.Add(Any);

    public void AllowAnyMethod() => _methods.Add(Any);

    public void AllowAnyHeader() => _headers.Add(Any);

    public void AllowCredentials() => _allowsCredentials = true;

    public void AllowOrigin(IHeaderDictionary response)
    {
        response.AccessControlAllowOrigin = Format(_origins);
        response.AccessControlAllowCredentials = _allowsCredentials ? "true" : null;
    }

    public void AnswerPreflight(IHeaderDictionary response)
    {
        AllowOrigin(response);
        response.AccessControlAllowMethods = Format(_methods);
        response.AccessControlAllowHeaders = Format(_headers);
    }

    /// <summary>Null leaves a header out.</summary>
    private static string? Format(List<string> allowed) =>
        allowed.Count == 0 ? null : allowed.Contains(Any) ? Any : string.Join(", ", allowed.Distinct());
}
