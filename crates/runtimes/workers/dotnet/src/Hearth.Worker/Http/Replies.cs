using System.Text;
using System.Text.Encodings.Web;
using System.Text.Json;
using Microsoft.AspNetCore.Http;
using Microsoft.AspNetCore.Mvc;
using Microsoft.AspNetCore.Mvc.Infrastructure;
using Microsoft.Net.Http.Headers;

namespace Hearth.Worker;

/// <summary>Writes what a function returned as an MVC controller would, without starting MVC for plain values.</summary>
internal sealed class Replies
{
    public const string PlainText = "text/plain; charset=utf-8";
    private const string Json = "application/json; charset=utf-8";

    private readonly JsonSerializerOptions _options;

    private Replies(bool includesFields) => _options = new(JsonSerializerDefaults.Web)
    {
        Encoder = JavaScriptEncoder.UnsafeRelaxedJsonEscaping,
        IncludeFields = includesFields,
    };

    public static Replies Standard { get; } = new(includesFields: false);

    /// <summary>Json.NET, which ASP.NET Core 2 used, writes public fields too.</summary>
    public static Replies WithFields { get; } = new(includesFields: true);

    public static Task WriteText(HttpResponse response, string text, string contentType = PlainText) =>
        WriteBytes(response, Encoding.UTF8.GetBytes(text), contentType);

    public Task Write(HttpContext http, object? result) => result switch
    {
        // The function has written its own answer.
        _ when http.Response.HasStarted => Task.CompletedTask,
        null => WriteNothing(http.Response),
        string text when !PrefersJson(http.Request) => WriteText(http.Response, text),
        _ => WriteObject(http, result),
    };

    private Task WriteObject(HttpContext http, object result) => result switch
    {
        Stream stream => WriteStream(http, stream),
        IResult action => action.ExecuteAsync(http),
        IActionResult action => MvcServices.Execute(action, http),
        IConvertToActionResult action => MvcServices.Execute(action.Convert(), http),
        _ when IsJsonNetContainer(result.GetType()) => WriteText(http.Response, result.ToString()!, Json),
        _ when IsAsyncSequence(result.GetType()) => http.Response.WriteAsJsonAsync(result, _options, http.RequestAborted),
        _ => WriteBytes(http.Response, JsonSerializer.SerializeToUtf8Bytes(result, result.GetType(), _options), Json),
    };

    private static Task WriteNothing(HttpResponse response)
    {
        if (response.StatusCode == StatusCodes.Status200OK)
        {
            response.StatusCode = StatusCodes.Status204NoContent;
        }
        return Task.CompletedTask;
    }

    private static Task WriteBytes(HttpResponse response, byte[] body, string contentType)
    {
        response.ContentType ??= contentType;
        response.ContentLength = body.Length;
        return response.Body.WriteAsync(body, 0, body.Length);
    }

    private static async Task WriteStream(HttpContext http, Stream stream)
    {
        await using var source = stream;
        http.Response.ContentType ??= "application/octet-stream";
        var buffer = new byte[16 << 10];
        while (true)
        {
            var reading = source.ReadAsync(buffer, http.RequestAborted);
            if (!reading.IsCompleted)
            {
                // What there is so far should not wait for a slow source.
                await http.Response.Body.FlushAsync();
            }
            var count = await reading;
            if (count == 0)
            {
                return;
            }
            await http.Response.Body.WriteAsync(buffer.AsMemory(0, count));
        }
    }

    /// <summary>MVC ignores an Accept header that has */*, as browsers' do.</summary>
    private static bool PrefersJson(HttpRequest request)
    {
        var accept = request.Headers.Accept.ToString();
        return accept.Contains("/json") && !accept.Contains("*/*") && RanksJsonFirst(accept);
    }

    private static bool RanksJsonFirst(string accept) =>
        MediaTypeHeaderValue.TryParseList([accept], out var types)
        && types.OrderByDescending(type => type.Quality ?? 1)
            .Select(type => type.MediaType.Value)
            .FirstOrDefault(type => type is "text/plain" or "text/*" or "application/json" or "text/json")
            is "application/json" or "text/json";

    /// <summary>System.Text.Json would write these as nested empty lists.</summary>
    private static bool IsJsonNetContainer(Type type) => type.BaseType?.FullName == "Newtonsoft.Json.Linq.JContainer";

    private static bool IsAsyncSequence(Type type) => type.GetInterface(typeof(IAsyncEnumerable<>).Name) is not null;
}
