using System.Text;
using System.Text.Unicode;
using Microsoft.AspNetCore.Http;
using Microsoft.AspNetCore.Http.Features;
using Microsoft.Extensions.Primitives;

namespace Hearth.Worker;

/// <summary>Turns the protocol's heads into ASP.NET's objects, and back.</summary>
internal static class Heads
{
    private const int MaxResponseHead = Frame.MaxPayload / 2;

    public static HttpRequestFeature ParseRequest(ReadOnlySpan<byte> head)
    {
        // Kestrel reads headers as UTF-8.
        var fields = (Utf8.IsValid(head) ? Encoding.UTF8 : Encoding.Latin1).GetString(head).Split('\n');
        var target = fields[1];
        var pathLength = target.IndexOf('?') is >= 0 and var mark ? mark : target.Length;
        var request = new HttpRequestFeature
        {
            Protocol = "HTTP/1.1",
            Scheme = "http",
            Method = fields[0],
            RawTarget = target,
            Path = target.StartsWith('/') ? PathString.FromUriComponent(target[..pathLength]).Value! : "",
            QueryString = target[pathLength..],
        };
        for (var at = 2; at + 1 < fields.Length; at += 2)
        {
            var name = Capitalize(fields[at]);
            request.Headers[name] = StringValues.Concat(request.Headers[name], fields[at + 1]);
        }
        return request;
    }

    public static byte[] FormatResponse(IHeaderDictionary headers)
    {
        var fields = new List<string>();
        foreach (var (name, values) in headers)
        {
            foreach (var value in values)
            {
                if (HasLineBreak(name) || HasLineBreak(value))
                {
                    throw new InvalidOperationException(
                        $"the response's header {name.ReplaceLineEndings(" ")} has a line break");
                }
                fields.Add(name);
                fields.Add(value ?? "");
            }
        }
        var head = Encoding.UTF8.GetBytes(string.Join('\n', fields));
        return head.Length <= MaxResponseHead
            ? head
            : throw new InvalidOperationException($"the response's headers are larger than {MaxResponseHead} bytes");
    }

    private static bool HasLineBreak(string? text) => text.AsSpan().ContainsAny('\r', '\n');

    /// <summary>As Go's HTTP client writes a name, and so as functions have always seen it: X-Request-Id.</summary>
    private static string Capitalize(string name)
    {
        var letters = name.ToCharArray();
        for (var at = 0; at < letters.Length; at++)
        {
            if (at == 0 || letters[at - 1] == '-')
            {
                letters[at] = char.ToUpperInvariant(letters[at]);
            }
        }
        return new string(letters);
    }
}
