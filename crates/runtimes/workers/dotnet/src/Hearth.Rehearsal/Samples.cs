// What a pooled worker runs before it says READY. It does what functions commonly do, so that the
// framework's code for that is loaded and compiled.

using System.Text.Json;
using Fission.DotNet.Common;
using Kubeless.Functions;
using Microsoft.AspNetCore.Http;

namespace Hearth.Rehearsal;

public sealed class MyFunction
{
    public async Task<object?> Execute(FissionContext context, ILogger logger)
    {
        await Task.Yield();
        var http = (FissionHttpContext)context;
        return http.Method == "POST" ? await context.ContentAs<Order>() : Replies.To(http.Url, context.Arguments["name"]);
    }
}

public sealed class Module
{
    public async Task<object?> Handler(Event call, Context context)
    {
        await Task.Yield();
        var request = (HttpRequest)call.Extensions.HttpRequest;
        return call.Data is JsonElement json
            ? new { Json = json, Order = json.Deserialize<Order>() }
            : Replies.To(request.Path, request.Query["name"]);
    }
}

public sealed class Order
{
    public string? Name { get; set; }
    public int Count { get; set; }
}

internal static class Replies
{
    public static object To(string path, object name)
    {
        Console.Write("");
        return path.StartsWith("/text", StringComparison.CurrentCulture)
            ? $"hello {name} {1} {0.5} {DateTime.UtcNow:o}".ToUpper(null)
            : new
            {
                Text = "",
                Whole = 1,
                Large = 1L,
                Real = 0.5,
                IsTrue = true,
                Time = DateTime.UtcNow,
                List = path.Split('/').Where(part => part != "").Select(part => part.Trim()).ToList(),
                Texts = new Dictionary<string, string> { ["key"] = "" },
                Objects = new Dictionary<string, object> { ["key"] = new[] { "" } },
            };
    }
}
